package lifecycle

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/workspace"
	"github.com/docker-harness/docker-harness/sandbox"
)

// giveWork gives a sandbox a repository with one untracked file, and returns the repository's directory.
func (w *world) giveWork(name string) string {
	dir := w.TempDir()
	assert.NilError(w, exec.CommandContext(w.Context(), "git", "init", "-q", dir).Run())
	assert.NilError(w, os.WriteFile(filepath.Join(dir, "one"), nil, 0o644))
	w.AddRepository(name, filepath.Join(dir, ".git"))
	return dir
}

func (w *world) store() workspace.Store {
	return workspace.Store{Dir: filepath.Join(filepath.Dir(w.historyFile), "work")}
}

func (w *world) savedFiles() int {
	saved, err := w.store().List()
	assert.NilError(w, err)
	files := 0
	for _, s := range saved {
		files = max(files, s.Files)
	}
	return files
}

// removals are all the ways to remove the running sandbox "a".
var removals = map[string]func(w *world) Outcome{
	"prune": func(w *world) Outcome { return w.plan("a")() },
	"prune of --rm": func(w *world) Outcome {
		w.Change("a", func(s *backend.Sandbox) { s.AutoRemove = true })
		return w.plan("a")()
	},
	"rm": func(w *world) Outcome {
		outcomes, _ := w.remover().Remove(w.Context(), w.survey("a").Sandboxes, false)
		return outcomes[0]
	},
	"rm -f": func(w *world) Outcome {
		outcomes, _ := w.remover().Remove(w.Context(), w.survey("a").Sandboxes, true)
		return outcomes[0]
	},
	"stop of --rm": func(w *world) Outcome {
		w.Change("a", func(s *backend.Sandbox) { s.AutoRemove = true })
		outcomes, _ := w.remover().Stop(w.Context(), w.survey("a").Sandboxes)
		return outcomes[0]
	},
	"the end of run": func(w *world) Outcome {
		w.Exit("a", 0)
		return w.remover().Finish(w.Context(), w.get("a"), nil)
	},
}

func TestWorkIsSavedBeforeARemovalBegins(t *testing.T) {
	for name, remove := range removals {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.running("a")
				w.giveWork("a")
				w.Before(fake.Read, func() error {
					assert.Check(w, w.get("a").State != sandbox.StateRunning, "it could work on while it was read")
					return nil
				})
				w.Before(fake.Remove, func() error {
					assert.Check(w, is.Equal(w.savedFiles(), 1))
					return nil
				})
				outcome := remove(w)
				w.checkOutcome(outcome, Remove, "")
				assert.Check(w, is.Len(outcome.Work, 1))
				assert.Check(w, is.Contains(w.recorded()[0].Work, "1 uncommitted file"))
				w.contains()
			})
		})
	}
}

func TestASandboxStaysUntilItsWorkCanBeSaved(t *testing.T) {
	for name, remove := range removals {
		for _, method := range []fake.Method{fake.Find, fake.Read} {
			t.Run(name+"/"+string(method), func(t *testing.T) {
				inWorld(t, func(w *world) {
					w.rules.IgnoreKept = true
					w.running("a")
					w.giveWork("a")
					w.Break(method, errEngine)
					outcome := remove(w)
					assert.Check(w, outcome.Action != Remove)
					verdict := sandbox.Judge(w.get("a").Sandbox, w.rules, w.remover().Host.Now())
					assert.Check(w, is.Equal(verdict.Verdict, sandbox.Kept))
					assert.Check(w, is.Contains(verdict.Reason, errEngine.Error()))
					assert.Check(w, is.Equal(w.get("a").State == sandbox.StatePaused, name == "stop of --rm"))
					assert.Check(w, is.Len(w.recorded(), 0))

					w.Before(method, nil)
					w.checkOutcome(w.plan("a")(), Remove, "")
					assert.Check(w, is.Equal(w.savedFiles(), 1))
					w.contains()
				})
			})
		}
	}
}

func TestWhatHappensDuringASaveCounts(t *testing.T) {
	inWorld(t, func(w *world) {
		w.exited("kept")
		w.giveWork("kept")
		w.Once(fake.Read, func() error { return w.writeKeep("kept") })
		w.checkOutcome(w.plan("kept")(), Leave, "marked to keep")
	})
	inWorld(t, func(w *world) {
		w.exited("again")
		dir := w.giveWork("again")
		// It runs again, and ends, between the saving and the next look at it.
		w.Once(fake.Read, func() error {
			w.Once(fake.Inspect, func() error {
				assert.Check(w, os.WriteFile(filepath.Join(dir, "two"), nil, 0o644))
				return w.Start(w.Context(), w.get("again").ID)
			})
			return nil
		})
		w.checkOutcome(w.plan("again")(), Remove, "")
		assert.Check(w, is.Equal(w.savedFiles(), 2))
	})
}

func TestASandboxThatSomeoneUnpausesIsSavedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.running("a")
		dir, id := w.giveWork("a"), w.get("a").ID
		assert.NilError(w, w.Pause(w.Context(), id))
		w.Once(fake.Read, func() error {
			w.Once(fake.Inspect, func() error {
				assert.Check(w, os.WriteFile(filepath.Join(dir, "two"), nil, 0o644))
				return w.Unpause(w.Context(), id)
			})
			return nil
		})
		w.checkOutcome(removals["rm -f"](w), Remove, "")
		assert.Check(w, is.Equal(w.savedFiles(), 2))
	})
}

func TestDiscardingDoesNotLook(t *testing.T) {
	inWorld(t, func(w *world) {
		w.rules.Unsaved = sandbox.DiscardUnsaved
		w.exited("a")
		w.giveWork("a")
		w.Break(fake.Find, errEngine)
		w.checkOutcome(w.plan("a")(), Remove, "")
		assert.Check(w, is.Equal(w.savedFiles(), 0))
	})
}
