package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/prune"
	"github.com/docker-harness/docker-harness/sandbox"
)

// site is a back end in memory, with a temporary directory for checkouts and real git repositories.
type site struct {
	*testing.T

	backend *fake.Backend
	dir     string
}

func newSite(t *testing.T) site {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	assert.NilError(t, err)
	return site{T: t, backend: fake.New(), dir: dir}
}

func (s site) path(dir string) string { return filepath.Join(s.dir, dir) }

// write replaces a checkout's harness.yaml. rules are keys of its section "sandboxes".
func (s site) write(dir, rules string) {
	s.writeFile(dir, "sandboxes: {image: 'agent:1', "+rules+"}\n")
}

func (s site) writeFile(dir, content string) {
	s.Helper()
	assert.NilError(s, os.MkdirAll(s.path(dir), 0o755))
	assert.NilError(s, os.WriteFile(filepath.Join(s.path(dir), "harness.yaml"), []byte(content), 0o644))
}

func (s site) git(dir string, args ...string) {
	s.Helper()
	identity := []string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"}
	cmd := exec.CommandContext(s.Context(), "git", append(identity, args...)...)
	cmd.Dir, cmd.Env = s.path(dir), append(os.Environ(), "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	assert.NilError(s, err, string(out))
}

// commit writes and commits a checkout's harness.yaml, and makes the repository if there is none.
func (s site) commit(dir, rules string) {
	s.write(dir, rules)
	s.git(dir, "init", "-q")
	s.git(dir, "add", "-A")
	s.git(dir, "commit", "-q", "--allow-empty", "-m", "In "+dir)
}

func (s site) open(dir string, name ...string) *Client {
	s.Helper()
	assert.NilError(s, os.MkdirAll(s.path(dir), 0o755))
	p, err := project.Load(project.Options{Dir: s.path(dir), Project: strings.Join(name, "")})
	assert.NilError(s, err)
	return New(p, s.backend, Options{})
}

// run leaves a stopped sandbox that nothing uses.
func (s site) run(c *Client, name, role string, command ...string) error {
	id, err := c.Create(s.Context(), CreateOptions{Name: name, Role: role, Command: command, Detached: true, Image: "agent:1"})
	if err != nil {
		return err
	}
	return c.Start(s.Context(), id)
}

// leftAfterPrune prunes with no minimum age, and lists the sandboxes that are still there.
func (s site) leftAfterPrune(c *Client) string {
	s.Helper()
	_, err := c.Prune(s.Context(), PruneOptions{MinAge: new(time.Duration(0))})
	assert.NilError(s, err)
	isMark := func(item string) bool { return strings.HasPrefix(item, "mark ") }
	return strings.Join(slices.DeleteFunc(s.backend.Contents(), isMark), " ")
}

const strict = "protect: [architect], keep-failed: 24h"

// protectedSite has the repository "shop", whose second commit added rules that keep two of its sandboxes.
func protectedSite(t *testing.T) site {
	s := newSite(t)
	s.commit("shop", "")
	s.commit("shop", strict)
	c := s.open("shop")
	assert.NilError(t, errors.Join(s.run(c, "architect", "architect"), s.run(c, "failed", "", "false"), s.run(c, "done", "")))
	return s
}

func TestRulesHoldWhereverThePruneRuns(t *testing.T) {
	for name, pruner := range map[string]func(site) *Client{
		"another directory": func(s site) *Client { return s.open("elsewhere", "shop") },
		"another project's directory": func(s site) *Client {
			s.commit("blog", "min-age: 0")
			assert.NilError(s, s.run(s.open("blog", "shop"), "done-too", ""))
			return s.open("blog", "shop")
		},
		"an older commit": func(s site) *Client { s.git("shop", "checkout", "-q", "HEAD~1"); return s.open("shop") },
		"an older worktree": func(s site) *Client {
			s.git("shop", "worktree", "add", "-q", s.path("old"), "HEAD~1")
			return s.open("old")
		},
		"an older worktree that is then edited": func(s site) *Client {
			s.git("shop", "worktree", "add", "-q", s.path("old"), "HEAD~1")
			assert.NilError(s, s.open("old").Register(s.Context()))
			s.write("old", "min-age: 5m")
			return s.open("old")
		},
		"an older clone": func(s site) *Client {
			s.git(".", "clone", "-q", "shop", "old/shop")
			s.git("old/shop", "reset", "-q", "--hard", "HEAD~1")
			return s.open("old/shop")
		},
		"a copy without git": func(s site) *Client { s.writeFile("copy", "project: shop"); return s.open("copy") },
		"an empty file":      func(s site) *Client { s.writeFile("shop", ""); return s.open("shop") },
		"only comments":      func(s site) *Client { s.writeFile("shop", "---\n# sandboxes: {}\n"); return s.open("shop") },
		"no file":            func(s site) *Client { s.git("shop", "rm", "-q", "harness.yaml"); return s.open("shop") },
		"a file with a mistake": func(s site) *Client {
			s.writeFile("shop", "sandboxes: [")
			return s.open("elsewhere", "shop")
		},
		"a deleted checkout": func(s site) *Client {
			assert.NilError(s, os.RemoveAll(s.path("shop")))
			return s.open("elsewhere", "shop")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := protectedSite(t)
			c := pruner(s)
			// The second prune sees what the first has recorded.
			for range 2 {
				assert.Check(t, is.Equal(s.leftAfterPrune(c), "architect failed"))
			}
			_, err := c.Remove(t.Context(), Named("architect"), RemoveOptions{})
			assert.Check(t, is.ErrorIs(err, sandbox.ErrNeeded))
			assert.Check(t, is.Equal(s.leftAfterPrune(s.open("elsewhere", "shop")), "architect failed"))
		})
	}
}

func TestALaterFileChangesTheRules(t *testing.T) {
	const weaker = "keep-failed: 24h"
	for name, pruner := range map[string]func(site) *Client{
		"an edit":                    func(s site) *Client { s.write("shop", weaker); return s.open("shop") },
		"an edit, seen from outside": func(s site) *Client { s.write("shop", weaker); return s.open("elsewhere", "shop") },
		"a commit":                   func(s site) *Client { s.commit("shop", weaker); return s.open("shop") },
		"a commit in a new clone": func(s site) *Client {
			s.git(".", "clone", "-q", "shop", "ci/shop")
			s.commit("ci/shop", weaker)
			return s.open("ci/shop")
		},
		"an edit, while a worktree still has the old file": func(s site) *Client {
			s.git("shop", "worktree", "add", "-q", s.path("feature"))
			assert.NilError(s, s.open("feature").Register(s.Context()))
			s.write("shop", weaker)
			return s.open("shop")
		},
		"the command that replaces them": func(s site) *Client {
			s.writeFile("copy", "project: shop\nsandboxes: {"+weaker+"}")
			assert.NilError(s, s.open("copy").Adopt(s.Context(), AdoptOptions{ReplaceRules: true}))
			return s.open("elsewhere", "shop")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := protectedSite(t)
			assert.Check(t, is.Equal(s.leftAfterPrune(pruner(s)), "failed"))
		})
	}
}

func TestAClientThatLoadedOldRulesDoesNotUndoNewOnes(t *testing.T) {
	s := newSite(t)
	s.write("shop", "")
	c := s.open("shop")
	assert.NilError(t, s.run(c, "planned", "architect"))
	id, err := c.Create(t.Context(), CreateOptions{Name: "attached", Role: "architect"})
	assert.NilError(t, err)
	assert.NilError(t, s.backend.Start(t.Context(), id))
	plan, err := c.PlanPrune(t.Context(), PruneOptions{MinAge: new(time.Duration(0))})
	assert.Check(t, err == nil && !plan.Empty())

	s.write("shop", strict)
	assert.Check(t, is.Equal(prune.Summary(plan.Apply(t.Context())), "Nothing to prune"))
	ending, err := c.Finish(t.Context(), id, FinishOptions{})
	assert.Check(t, err == nil && !ending.Removed, ending.Reason)
}

func TestTheRecordedMinimumAgeAppliesElsewhere(t *testing.T) {
	for minAge, want := range map[string]sandbox.Verdict{"0": sandbox.LeftOver, "7d": sandbox.Recent} {
		s := newSite(t)
		s.write("shop", "min-age: "+minAge)
		assert.NilError(t, s.run(s.open("shop"), "a", ""))
		s.backend.Change("a", func(s *backend.Sandbox) {
			if minAge != "0" {
				s.Created, s.Started, s.Finished = s.Created.Add(-2*time.Hour), s.Started.Add(-2*time.Hour), s.Finished.Add(-2*time.Hour)
			}
		})
		listed, err := s.open("elsewhere", "shop").List(t.Context(), ListOptions{})
		assert.NilError(t, err)
		assert.Check(t, is.Equal(listed[0].Verdict, want), listed[0].Reason)
	}
}

func TestStricterRulesFromElsewhereAreExplained(t *testing.T) {
	s := protectedSite(t)
	s.writeFile("copy", "project: shop")
	c := s.open("copy")
	var notices []string
	c.notifier.receive = func(n Notice) { notices = append(notices, n.Text+n.Advice) }
	_, err := c.PlanPrune(t.Context(), PruneOptions{})
	assert.NilError(t, err)
	assert.Assert(t, is.Len(notices, 1))
	for _, want := range []string{s.path("shop"), "protect [architect]", "--replace-rules"} {
		assert.Check(t, is.Contains(notices[0], want))
	}

	checkouts, err := c.Checkouts(t.Context())
	assert.NilError(t, err)
	assert.Assert(t, is.Len(checkouts, 1), "a plan records nothing")
	assert.Check(t, checkouts[0].ThisMachine && checkouts[0].Rules.KeepFailed == 24*time.Hour)
}

func TestRulesThatCannotBeReadKeepEverything(t *testing.T) {
	s := protectedSite(t)
	_, err := s.backend.WriteMark(t.Context(), marks.Mark{Kind: marks.Project, Project: "shop", Fields: map[marks.Field]string{
		"file": "1", "min-age": "a fortnight", marks.Path: "/src/shop",
	}})
	assert.NilError(t, err)
	assert.Check(t, is.Equal(s.leftAfterPrune(s.open("shop")), "architect done failed"))
	assert.NilError(t, s.open("shop").Adopt(t.Context(), AdoptOptions{ReplaceRules: true}))
	assert.Check(t, is.Equal(s.leftAfterPrune(s.open("shop")), "architect failed"))
}

func TestAnotherProjectWithTheSameNameIsRefused(t *testing.T) {
	for name, makeBoth := range map[string]func(site) (first, second string){
		"two repositories": func(s site) (string, string) {
			s.commit("one/api", "")
			s.commit("two/api", "")
			return "one/api", "two/api"
		},
		"two directories of one repository": func(s site) (string, string) {
			s.write("api/web", "")
			s.write("api/server", "")
			s.git("api", "init", "-q")
			return "api/web", "api/server"
		},
		"two directories without git": func(s site) (string, string) {
			s.writeFile("one/api", "project: api")
			s.writeFile("two/api", "project: api")
			return "one/api", "two/api"
		},
		"two repositories with one submodule's address": func(s site) (string, string) {
			for _, dir := range []string{"one/api", "two/api"} {
				s.commit(dir, "")
				s.git(dir, "config", "remote.origin.url", "https://example.com/"+dir)
				s.git(dir, "config", "submodule.lib.url", "https://example.com/lib")
			}
			return "one/api", "two/api"
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, ctx := newSite(t), t.Context()
			first, second := makeBoth(s)
			assert.NilError(t, s.run(s.open(first), "a", ""))
			before := s.backend.Contents()

			// Naming the project as it is named anyway changes nothing.
			for _, c := range []*Client{s.open(second), s.open(second, "api")} {
				_, pruneErr := c.Prune(ctx, PruneOptions{MinAge: new(time.Duration(0))})
				_, removeErr := c.Remove(ctx, Named("a"), RemoveOptions{Force: true})
				_, releaseErr := c.Release(ctx, Named("a"))
				for _, err := range []error{s.run(c, "b", ""), pruneErr, removeErr, releaseErr, c.Start(ctx, "a"), c.Check(ctx)} {
					assert.Check(t, is.ErrorIs(err, sandbox.ErrNotOurs))
					assert.Check(t, is.ErrorContains(err, s.path(first)))
					assert.Check(t, is.ErrorContains(err, `"project: NAME"`))
				}
				listed, err := c.List(ctx, ListOptions{})
				assert.Check(t, err == nil && listed[0].Verdict == sandbox.Other)
			}
			assert.Check(t, is.DeepEqual(s.backend.Contents(), before))

			// Once nothing has the name, it is free.
			assert.Check(t, is.Equal(s.leftAfterPrune(s.open(first)), ""))
			assert.NilError(t, s.run(s.open(second), "b", ""))
			assert.Check(t, is.ErrorIs(s.run(s.open(first), "a", ""), sandbox.ErrNotOurs))
		})
	}
}

func TestOfTwoProjectsThatRaceForANameTheFirstWins(t *testing.T) {
	s := newSite(t)
	s.commit("one/api", "")
	s.commit("two/api", "")
	first, second := s.open("one/api"), s.open("two/api")
	s.backend.Once(fake.WriteMark, func() error { return first.Register(t.Context()) })
	assert.Check(t, is.ErrorIs(second.Register(t.Context()), sandbox.ErrNotOurs))
	checkouts, err := first.Checkouts(t.Context())
	assert.Check(t, err == nil && len(checkouts) == 1 && checkouts[0].Dir == s.path("one/api"))
}

func TestRelatedCheckoutsAreOneProject(t *testing.T) {
	shallowClone := func(s site) {
		s.git(".", "clone", "-q", "--depth=1", "file://"+s.path("one/api"), "two/api")
	}
	for name, makeSecond := range map[string]func(site){
		"a worktree":      func(s site) { s.git("one/api", "worktree", "add", "-q", s.path("two/api")) },
		"a clone":         func(s site) { s.git(".", "clone", "-q", "one/api", "two/api") },
		"a shallow clone": shallowClone,
		"a shallow clone of the same remote, written another way": func(s site) {
			shallowClone(s)
			s.git("one/api", "remote", "add", "origin", "git@example.com:Acme/api.git")
			s.git("two/api", "remote", "set-url", "origin", "https://ci:made-up-token@example.com:443/acme/api")
		},
		"a moved repository": func(s site) { assert.NilError(s, os.Rename(s.path("one"), s.path("two"))) },
		"a symbolic link":    func(s site) { assert.NilError(s, os.Symlink(s.path("one"), s.path("two"))) },
		"an adopted directory": func(s site) {
			s.write("two/api", "")
			assert.NilError(s, s.open("two/api").Adopt(s.Context(), AdoptOptions{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.commit("one/api", "min-age: 2h")
			s.commit("one/api", "")
			assert.NilError(t, s.run(s.open("one/api"), "a", ""))
			s.backend.Add(sandbox.Sandbox{Name: "by-hand", Labels: map[string]string{sandbox.LabelProject: "api"}, State: sandbox.StateExited})
			makeSecond(s)
			assert.NilError(t, s.run(s.open("two/api"), "b", ""))
			assert.Check(t, is.Equal(s.leftAfterPrune(s.open("two/api")), ""))

			recorded, err := s.backend.ListMarks(t.Context(), marks.Filter{})
			assert.NilError(t, err)
			assert.Check(t, !strings.Contains(fmt.Sprint(recorded), "made-up-token"))
		})
	}
}

func TestACheckoutHasOneMarkWhichGoesWithIt(t *testing.T) {
	s := protectedSite(t)
	s.git("shop", "worktree", "add", "-q", s.path("feature"))
	var together sync.WaitGroup
	for range 8 {
		c := s.open("feature")
		together.Go(func() { assert.Check(t, c.Register(t.Context())) })
	}
	together.Wait()
	count := func() int {
		checkouts, err := s.open("shop").Checkouts(t.Context())
		assert.NilError(t, err)
		return len(checkouts)
	}
	assert.NilError(t, s.open("feature").Register(t.Context()))
	assert.Check(t, is.Equal(count(), 2))

	s.git("shop", "worktree", "remove", s.path("feature"))
	assert.Check(t, is.Equal(s.leftAfterPrune(s.open("shop")), "architect failed"))
	assert.Check(t, is.Equal(count(), 1))
}

func TestWhatIsLeftUnderAFormerNameGoesOnlyIfAskedFor(t *testing.T) {
	s, ctx := protectedSite(t), t.Context()
	assert.NilError(t, s.run(s.open("shop", "shop-ci"), "borrowed", ""))
	s.git("shop", "worktree", "add", "-q", s.path("feature"))
	assert.NilError(t, s.open("feature").Register(ctx))
	s.writeFile("shop", "project: store")
	pruneRenamed := func(includeKept bool) string {
		_, err := s.open("shop").Prune(ctx, PruneOptions{Renamed: true, IncludeKept: includeKept, MinAge: new(time.Duration(0))})
		assert.NilError(t, err)
		return s.leftAfterPrune(s.open("shop"))
	}
	assert.Check(t, is.Equal(pruneRenamed(true), "architect borrowed done failed"), "the worktree still has the old name")

	s.writeFile("feature", "project: store")
	assert.Check(t, is.Equal(s.leftAfterPrune(s.open("shop")), "architect borrowed done failed"))
	assert.Check(t, is.Equal(pruneRenamed(false), "architect borrowed failed"), "the old name's rules still apply")
	assert.Check(t, is.Equal(pruneRenamed(true), "borrowed"))
	checkouts, err := s.open("elsewhere", "shop").Checkouts(ctx)
	assert.Check(t, err == nil && len(checkouts) == 0)
}

func TestOpenAllNeedsNoProject(t *testing.T) {
	t.Chdir(t.TempDir())
	all, err := OpenAll(Options{})
	assert.NilError(t, err)
	clients, err := all.List(t.Context())
	assert.NilError(t, err)
	assert.Equal(t, len(clients), 0)
	assert.NilError(t, all.Close())
}
