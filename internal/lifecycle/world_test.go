package lifecycle

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/workspace"
	"github.com/docker-harness/docker-harness/sandbox"
)

var errEngine = errors.New("the engine failed")

// world is a back end in memory with one project, on a clock that a test moves by sleeping.
type world struct {
	*testing.T
	*fake.Backend

	rules       sandbox.Rules
	historyFile string
}

// inWorld runs a test in a bubble, in which sleeping takes no time and a test that hangs fails at once.
func inWorld(t *testing.T, test func(w *world)) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "history.jsonl")
	synctest.Test(t, func(t *testing.T) {
		test(&world{T: t, Backend: fake.New(), historyFile: file, rules: sandbox.Rules{Project: "shop", KeepFailed: 24 * time.Hour}})
	})
}

func (w *world) creation(name string, command ...string) Creation {
	// The lease of no length lets a sandbox that runs count as left over.
	labels := backend.Identity{Project: "shop", TTL: new(time.Duration(0))}.Labels()
	return Creation{Spec: backend.Spec{Name: name, Labels: labels, Command: command, Image: backend.Image{ID: "sha256:1"}}}
}

func (w *world) start(c Creation) {
	w.Helper()
	created, err := Create(w.Context(), w.Backend, c)
	assert.NilError(w, err)
	assert.NilError(w, w.Start(w.Context(), created.Sandbox.ID))
}

// running starts a sandbox that runs for a year, and that nothing needs.
func (w *world) running(name string) { w.start(w.creation(name, "sleep", "31536000")) }

func (w *world) exited(name string) { w.start(w.creation(name, "echo", "last words")) }

func (w *world) survey(names ...string) backend.Survey {
	w.Helper()
	survey, err := w.List(w.Context(), backend.Query{Project: "shop", Names: names, Idle: w.rules.Idle})
	assert.NilError(w, err)
	return survey
}

func (w *world) get(name string) backend.Sandbox { return w.survey(name).Sandboxes[0] }

func (w *world) remover() Remover {
	host, err := w.Host(w.Context())
	assert.NilError(w, err)
	return Remover{
		Backend: w.Backend, Host: host, Rules: w.rules, History: history.NewLog(w.historyFile),
		Keeper: workspace.Keeper{Backend: w.Backend, Store: w.store()},
	}
}

// plan plans a prune of one sandbox now, and returns a function that applies it later.
func (w *world) plan(name string) (apply func() Outcome) {
	s, remover := w.get(name), w.remover()
	planned := PlanPrune(s.Sandbox, w.rules, remover.Host.Now())
	return func() Outcome {
		outcomes, err := remover.Apply(w.Context(), []Request{{Sandbox: s, Decide: AsPlanned(planned, w.rules)}})
		assert.Check(w, err)
		return outcomes[0]
	}
}

func (w *world) mark(marking Marking, name string) error {
	return marking.Apply(w.Context(), w.Backend, "shop", w.survey(name))[0]
}

// writeKeep writes a keep mark and does not wait for prunes, like a keep that is under way in another process.
func (w *world) writeKeep(name string) error {
	_, err := KeepTerms{}.write(w.Context(), w.Backend, w.get(name), false)
	return err
}

func (w *world) contains(want ...string) {
	w.Helper()
	slices.Sort(want)
	assert.Check(w, is.Equal(strings.Join(w.Contents(), ", "), strings.Join(want, ", ")))
}

func (w *world) recorded() []history.Entry {
	entries, unreadable, err := history.Read(w.historyFile)
	assert.NilError(w, err)
	assert.Equal(w, unreadable, 0)
	return entries
}

func (w *world) checkOutcome(got Outcome, action Action, reason string) {
	w.Helper()
	assert.Check(w, got.Err)
	assert.Check(w, is.Equal(got.Action, action), got.Reason)
	assert.Check(w, is.Contains(got.Reason, reason))
}
