package prune

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/sandbox"
)

var errEngine = errors.New("the engine failed")

var shop = Options{Project: images.Project{Name: "shop", Version: "2.0", Images: []images.Spec{{Name: "agent", Repository: "shop-agent"}}}}

// sandboxIn returns a sandbox of the project that nothing has needed for a day.
func sandboxIn(state sandbox.State, name string) sandbox.Sandbox {
	dayAgo := time.Now().Add(-24 * time.Hour)
	return sandbox.Sandbox{
		Name: name, State: state, Created: dayAgo, Started: dayAgo,
		Labels: map[string]string{sandbox.LabelProject: "shop", sandbox.LabelTTL: "0"},
	}
}

// actions lists what is done to each item, in order of name. A mark goes by its kind.
func actions(items []Item) string {
	var lines []string
	for _, item := range items {
		name := item.Name
		if item.Kind == Mark {
			name, _, _ = strings.Cut(name, "-")
		}
		lines = append(lines, name+" "+string(item.Action))
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

func plan(t *testing.T, b backend.Backend, options Options) *Plan {
	t.Helper()
	p, err := NewPlanOn(t.Context(), b, options)
	assert.NilError(t, err)
	return p
}

func TestAPlanChangesNothingUntilItIsApplied(t *testing.T) {
	b := fake.New()
	b.Add(sandboxIn(sandbox.StateExited, "done"))
	b.Add(sandboxIn(sandbox.StateRunning, "orphan"))
	architect := sandboxIn(sandbox.StateExited, "architect")
	architect.Labels[sandbox.LabelRole] = "architect"
	b.Add(architect)
	b.SetSize("done", 2000)
	options := shop
	options.MinAge, options.Protect = time.Hour, []string{"architect"}

	p := plan(t, b, options)
	p.Measure(t.Context())
	assert.Check(t, is.Equal(actions(p.Items()), "architect keep, done would-remove, orphan would-stop"))
	assert.Check(t, is.Equal(Summary(p.Items()), "Would stop 1 sandbox; would remove 1 sandbox; would free 2kB"))
	assert.Check(t, is.Len(b.Contents(), 3))

	b.Add(sandboxIn(sandbox.StateExited, "newer-than-the-plan"))
	assert.Check(t, is.Equal(Summary(p.Apply(t.Context())), "Stopped 1 sandbox; removed 1 sandbox; freed 2kB"))
	assert.Check(t, is.DeepEqual(b.Contents(), []string{"architect", "mark stop", "newer-than-the-plan", "orphan"}))

	options.Run = "another"
	assert.Check(t, plan(t, b, options).Empty())
	assert.Check(t, is.Equal(Summary(nil), "Nothing to prune"))
}

func TestAPlanNeedsAProjectAndAnAnswer(t *testing.T) {
	b := fake.New()
	_, err := NewPlanOn(t.Context(), b, Options{})
	assert.Check(t, is.ErrorContains(err, "no name"))
	options := shop
	options.BuildCache = true
	_, err = NewPlanOn(t.Context(), b, options)
	assert.Check(t, is.ErrorIs(err, errors.ErrUnsupported))
	b.Break(fake.List, errEngine)
	_, err = NewPlanOn(t.Context(), b, shop)
	assert.Check(t, is.ErrorIs(err, errEngine))
}

func TestASandboxThatIsStartedAtTheLastMomentIsSparedAndNoFailure(t *testing.T) {
	b := fake.New()
	b.Add(sandboxIn(sandbox.StateExited, "a"))
	b.Once(fake.Remove, func() error {
		b.Change("a", func(s *backend.Sandbox) { s.State, s.Started = sandbox.StateRunning, time.Now() })
		return nil
	})
	item := plan(t, b, shop).Apply(t.Context())[0]
	assert.Check(t, item.Action == Keep && item.Reason == "changed since the plan: it was started", item)
}

func TestFailuresOfThePrunesOwnRecordsAreItems(t *testing.T) {
	b := fake.New()
	b.Add(sandboxIn(sandbox.StateExited, "a"))
	b.Break(fake.RemoveMarks, errEngine)
	options := shop
	options.HistoryFile = filepath.Join(os.DevNull, "history.jsonl")
	items := plan(t, b, options).Apply(t.Context())
	assert.Check(t, is.Equal(Summary(items), "Removed 1 sandbox; failed on 1 mark and the history; freed 0B"))
}

func TestOnlyMarksThatHaveOutlivedTheirSubjectGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := fake.New()
		write := func(m marks.Mark) {
			m.Project = "shop"
			_, err := b.WriteMark(t.Context(), m)
			assert.NilError(t, err)
		}
		write(marks.Mark{Kind: marks.Keep, Sandbox: b.Add(sandboxIn(sandbox.StateExited, "kept"))})
		write(marks.Mark{Kind: marks.Stop, Sandbox: "gone"})
		write(marks.Mark{Kind: marks.Volumes, Sandbox: "gone"})
		write(marks.Mark{Kind: "later", Sandbox: "gone"})
		write(marks.Mark{Kind: marks.Limits})
		write(marks.NewClaim(marks.Build, "shop", time.Minute))
		write(marks.NewClaim(marks.Create, "shop", 24*time.Hour))
		// This sandbox is not in the project's listing, but it exists.
		write(marks.Mark{Kind: marks.Renew, Sandbox: b.Add(sandbox.Sandbox{Name: "unlisted"})})
		time.Sleep(time.Hour)

		b.Break(fake.Inspect, errEngine)
		assert.Check(t, is.Equal(actions(plan(t, b, shop).Items()), "build would-remove, kept keep, renew keep, stop keep, volumes keep"))
		b.Before(fake.Inspect, nil)

		p := plan(t, b, shop)
		interrupted, cancel := context.WithCancel(t.Context())
		cancel()
		assert.Check(t, is.Equal(Summary(p.Apply(interrupted)), "Nothing to prune"))
		assert.Check(t, is.Equal(actions(p.Apply(t.Context())), "build removed, kept keep, stop removed, volumes removed"))
		assert.Check(t, is.DeepEqual(b.Contents(), []string{"kept", "mark caps", "mark create", "mark keep", "mark later", "mark renew", "unlisted"}))
	})
}

func TestRemoveAndStopByName(t *testing.T) {
	api := dockertest.New()
	for _, name := range []string{"a", "b"} {
		api.AddContainer(dockertest.Container{Name: name, Labels: map[string]string{sandbox.LabelProject: "shop"}})
	}
	_, err := Remove(t.Context(), api, shop, nil, true)
	assert.Check(t, is.ErrorContains(err, "no sandbox or run is named"))

	items, err := Stop(t.Context(), api, shop, []string{"a"})
	assert.Check(t, err == nil && actions(items) == "a stopped")
	items, err = Remove(t.Context(), api, shop, []string{"a", "b"}, false)
	assert.Check(t, err == nil && actions(items) == "a removed, b failed")
	assert.Check(t, is.DeepEqual(api.ContainerNames(), []string{"b"}))
}
