package prune

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/workspace"
	"github.com/docker-harness/docker-harness/sandbox"
)

// TestMain keeps the tests away from the work that this machine's user has saved, which a prune could remove.
func TestMain(m *testing.M) {
	state, err := os.MkdirTemp("", "prune-test")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(state)
	for name, value := range map[string]string{"XDG_STATE_HOME": state, "CI": "false"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// withWork returns a back end with the left-over sandbox "a", which has a repository with an untracked file.
func withWork(t *testing.T) *fake.Backend {
	dir := t.TempDir()
	assert.NilError(t, exec.CommandContext(t.Context(), "git", "init", "-q", dir).Run())
	assert.NilError(t, os.WriteFile(filepath.Join(dir, "new"), nil, 0o644))
	b := fake.New()
	b.Add(sandboxIn(sandbox.StateExited, "a"))
	b.AddRepository("a", filepath.Join(dir, ".git"))
	return b
}

func TestSavedWorkGoesOnlyAsAnItemAfterItsPeriod(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		b := withWork(t)
		p := plan(t, b, shop)
		p.Measure(t.Context())
		assert.Check(t, is.Contains(p.Items()[0].Work, "which would be saved"))
		assert.Check(t, is.Equal(Summary(p.Apply(t.Context())), "Removed 1 sandbox; freed 0B; saved the work of 1 sandbox"))

		bold, another := shop, shop
		bold.IncludeKept, bold.DiscardWork, another.Project.Name = true, true, "blog"
		time.Sleep(workspace.SavedPeriod - time.Hour)
		assert.Check(t, plan(t, b, bold).Empty())
		time.Sleep(2 * time.Hour)
		assert.Check(t, plan(t, b, another).Empty())

		p = plan(t, b, shop)
		assert.Check(t, is.Equal(Summary(p.Items()), "Would remove 1 piece of saved work"))
		assert.Check(t, is.Equal(actions(p.Apply(t.Context())), "a removed"))
		assert.Check(t, plan(t, b, shop).Empty())
	})
}

func TestAPlanKeepsASandboxWhoseWorkCannotBeRead(t *testing.T) {
	b := withWork(t)
	b.Break(fake.Read, errEngine)
	shown := plan(t, b, shop)
	shown.Measure(t.Context())
	assert.Check(t, is.Equal(actions(shown.Items()), "a keep"))
	assert.Check(t, is.DeepEqual(b.Contents(), []string{"a"}))

	items := plan(t, b, shop).Apply(t.Context())
	assert.Check(t, is.Equal(actions(items), "a keep"))
	assert.Check(t, is.Contains(items[0].Reason, errEngine.Error()))
	assert.Check(t, plan(t, b, shop).Empty(), "the mark makes the next plan look before it is measured")

	discard := shop
	discard.DiscardWork = true
	assert.Check(t, is.Equal(actions(plan(t, b, discard).Apply(t.Context())), "a removed"))
}
