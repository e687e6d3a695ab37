package harness

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/prune"
	"github.com/docker-harness/docker-harness/sandbox"
)

func TestOpenReadsTheProjectAsTheCommandDoes(t *testing.T) {
	t.Chdir("testdata/shop")
	c, err := Open(Options{})
	assert.NilError(t, err)
	assert.Check(t, is.DeepEqual(c.Rules(), sandbox.Rules{
		Project: "shop", MinAge: time.Hour, KeepFailed: 24 * time.Hour, Unsaved: sandbox.SaveUnsaved,
	}))

	t.Setenv("HARNESS_PROJECT", "from-the-environment")
	for want, options := range map[string]Options{"from-the-environment": {}, "given": {Project: "given"}} {
		c, err := Open(options)
		assert.NilError(t, err)
		assert.Check(t, is.Equal(c.Project(), want))
	}
	_, err = Open(Options{Dir: "absent"})
	assert.Check(t, is.ErrorContains(err, "no such directory"))
}

func TestOpenFindsTheEngineAsDockerDoes(t *testing.T) {
	address := "unix://" + filepath.Join(t.TempDir(), "docker.sock")
	t.Setenv("DOCKER_HOST", address)
	b, closeIt, err := realConnect(Options{})
	assert.NilError(t, err)
	api, err := docker.API(b, "this test")
	assert.NilError(t, err)
	assert.Check(t, is.Equal(api.DaemonHost(), address))
	assert.Check(t, closeIt())

	_, closeIt, err = realConnect(Options{Engine: api})
	assert.Check(t, err == nil && closeIt == nil, "the caller's own client stays open")
}

func TestReloadFollowsTheFileButNotItsLoss(t *testing.T) {
	s := newShop(t, fake.New(), "")
	s.write("harness.yaml", "project: shop\nsandboxes: {protect: [architect]}")
	reloaded, err := s.Reload()
	assert.NilError(t, err)
	assert.Check(t, is.DeepEqual(reloaded.Rules().Protect, []string{"architect"}))
	assert.Check(t, is.Len(s.Rules().Protect, 0))

	assert.NilError(t, os.Remove(filepath.Join(s.dir, "harness.yaml")))
	_, err = s.Reload()
	assert.Check(t, is.ErrorContains(err, "is gone"))
}

func TestAnEmptySelectionNeverMeansAll(t *testing.T) {
	b := fake.New()
	s := newShop(t, b, anyImage)
	s.start(CreateOptions{Name: "a", Detached: true})
	for _, selection := range []Selection{{}, Named(), InRun(""), Named(""), Named("a", "absent"), InRun("absent")} {
		results, err := s.Remove(t.Context(), selection, RemoveOptions{Force: true})
		assert.Check(t, err != nil && results == nil)
		results, err = s.Stop(t.Context(), selection)
		assert.Check(t, err != nil && results == nil)
		results, err = s.Release(t.Context(), selection)
		assert.Check(t, err != nil && results == nil)
	}
	contains(t, b, "a")
}

func TestOneFailureDoesNotStopTheOthers(t *testing.T) {
	b := fake.New()
	s := newShop(t, b, anyImage)
	s.start(CreateOptions{Name: "owned", Command: sleep})
	s.start(CreateOptions{Name: "done", Detached: true})
	b.Add(sandbox.Sandbox{Name: "theirs", Labels: map[string]string{sandbox.LabelProject: "blog"}, State: sandbox.StateRunning})
	b.SetSize("done", 100)

	results, err := s.Remove(t.Context(), Named("owned", "done", "theirs"), RemoveOptions{})
	for _, want := range []error{ErrIncomplete, sandbox.ErrNeeded, sandbox.ErrNotOurs} {
		assert.Check(t, is.ErrorIs(err, want))
	}
	assert.Check(t, results[0].Change == Unchanged && results[1].Change == Removed && results[2].Change == Unchanged)
	assert.Check(t, is.Equal(*results[1].FreedBytes, int64(100)))

	results, err = s.Keep(t.Context(), Named("theirs", "owned"), KeepOptions{})
	assert.Check(t, is.ErrorIs(err, sandbox.ErrNotOurs))
	assert.Check(t, results[0].Change == Unchanged && results[1].Change == Updated)
	contains(t, b, "owned", "theirs", "mark keep")

	_, waitErr := s.Wait(t.Context(), "theirs")
	_, execErr := s.Exec(t.Context(), "theirs", ExecOptions{Command: []string{"true"}})
	_, finishErr := s.Finish(t.Context(), "theirs", FinishOptions{})
	for _, err := range []error{waitErr, execErr, finishErr, s.Start(t.Context(), "theirs"), s.Disown(t.Context(), "theirs")} {
		assert.Check(t, is.ErrorIs(err, sandbox.ErrNotOurs))
	}
}

func TestALeasedSandboxFromStartToPrune(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := fake.New()
		s, ctx := newShop(t, b, anyImage), t.Context()
		s.start(CreateOptions{Name: "a", Run: "nightly", Command: sleep, Detached: true, TTL: new(time.Hour)})
		verdictAfter := func(d time.Duration) sandbox.Verdict {
			time.Sleep(d)
			return s.get("a").Verdict
		}
		must := func(_ []Result, err error) { t.Helper(); assert.NilError(t, err) }

		assert.Check(t, is.Equal(verdictAfter(50*time.Minute), sandbox.InUse))
		must(s.Renew(ctx, InRun("nightly"), RenewOptions{}))
		assert.Check(t, is.Equal(verdictAfter(50*time.Minute), sandbox.InUse))
		assert.Check(t, is.Equal(verdictAfter(20*time.Minute), sandbox.Recent))
		must(s.Keep(ctx, Named("a"), KeepOptions{For: 3 * time.Hour}))
		assert.Check(t, is.Equal(verdictAfter(2*time.Hour), sandbox.Kept))
		assert.Check(t, is.Equal(s.get("a").Marks[1].Fields["for"], "3h"))
		must(s.Unkeep(ctx, Named("a")))

		for _, want := range []prune.Action{prune.Stopped, prune.Removed} {
			items, err := s.Prune(ctx, PruneOptions{})
			assert.NilError(t, err)
			assert.Check(t, is.Equal(items[0].Action, want))
			time.Sleep(2 * time.Hour)
		}
		contains(t, b)
	})
}

func TestStopStartAndExec(t *testing.T) {
	b := fake.New()
	s, ctx := newShop(t, b, anyImage), t.Context()
	id, err := s.Create(ctx, CreateOptions{Name: "a", Command: sleep, Detached: true})
	assert.NilError(t, err)
	_, err = s.Wait(ctx, id)
	assert.Check(t, is.ErrorIs(err, sandbox.ErrNotRunning), "it has not been started, so there is no code to wait for")
	assert.NilError(t, s.Start(ctx, "a"))
	_, err = s.Exec(ctx, "a", ExecOptions{})
	assert.Check(t, is.ErrorContains(err, "no command"))

	results, err := s.Stop(ctx, Named("a"))
	assert.NilError(t, err)
	assert.Check(t, is.Equal(results[0].Change, Stopped))
	assert.Check(t, is.Equal(s.get("a").Verdict, sandbox.Recent), "a stop is no failure")
	_, err = s.Exec(ctx, "a", ExecOptions{Command: []string{"true"}})
	assert.Check(t, is.ErrorIs(err, sandbox.ErrNotRunning))

	assert.NilError(t, s.Start(ctx, "a"))
	b.Change("a", func(s *backend.Sandbox) { s.AutoRemove = true })
	_, err = s.Keep(ctx, Named("a"), KeepOptions{})
	assert.NilError(t, err)
	results, err = s.Stop(ctx, Named("a"))
	assert.NilError(t, err)
	assert.Check(t, is.Equal(results[0].Change, Paused))
}

func TestFinishExplainsAFailureAndFollowsTheRules(t *testing.T) {
	b := fake.New()
	s, ctx := newShop(t, b, anyImage+"network: {allow: [], proxy-image: 'squid:1'}"), t.Context()
	id := s.start(CreateOptions{Name: "a", Command: []string{"false"}})
	b.Refuse("a", Refusal{Host: "example.org", Port: 443, Count: 1})

	ending, err := s.Finish(ctx, id, FinishOptions{})
	assert.NilError(t, err)
	assert.Check(t, !ending.Removed && ending.Sandbox.ExitCode == 1)
	assert.Check(t, is.Contains(ending.Reason, "keep-failed"))
	assert.Check(t, is.Len(ending.Refusals, 1))

	ending, err = s.Finish(ctx, id, FinishOptions{Interrupted: true})
	assert.Check(t, err == nil && ending.Removed)
	contains(t, b)
	_, err = s.Finish(ctx, id, FinishOptions{})
	assert.Check(t, is.ErrorIs(err, sandbox.ErrNotFound))
}

func TestAPruneReportsWhatFailed(t *testing.T) {
	b := fake.New()
	s := newShop(t, b, anyImage)
	s.start(CreateOptions{Name: "a", Detached: true})
	b.Break(fake.Remove, errors.New("device or resource busy"))
	items, err := s.Prune(t.Context(), PruneOptions{MinAge: new(time.Duration(0))})
	assert.Check(t, is.ErrorIs(err, ErrIncomplete))
	assert.Check(t, is.ErrorContains(err, "a: removing it: device or resource busy"))
	assert.Check(t, is.Equal(items[0].Action, prune.Failed))
}
