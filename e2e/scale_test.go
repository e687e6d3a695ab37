//go:build throwaway

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

func TestRunAndBuildDoNotReadWhatIsLeftOver(t *testing.T) {
	_, p := alone(t)
	p.writeDockerfile()
	left := p.inspect(p.created("left", base), "{{.Id}}")
	p.must("sandboxes", "release", left)
	watched := p.withRelayHandler(func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if r.Method != http.MethodGet {
			engine.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		engine.ServeHTTP(answer, r)
		assert.Check(t, !strings.Contains(answer.Body.String(), left), r.URL)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
	watched.build()
	watched.must("run", "true")
}

// BenchmarkTenfold measures how much more each command costs when the project is ten times as large. Half of the
// sandboxes are kept and half are released, and all images but one are superseded.
func BenchmarkTenfold(b *testing.B) {
	commands := []string{"sandboxes ls", "doctor", "prune --dry-run --min-age 0", "prune -f --min-age 0"}
	full := intFromEnv(b, "HARNESS_BENCH_SANDBOXES", 5000)
	var costs [2][]cost
	var floors [2]float64
	for i, size := range []int{full / 10, full} {
		p := benchProject(b)
		p.markAll(marks.Keep, p.createSandboxes(size/2))
		for _, command := range commands {
			timed := p.shell("docker harness " + command + " >/dev/null")
			timed.prepare = func() { p.addWhatAPruneTakes(size) }
			costs[i] = append(costs[i], measureInTurns(b, minRounds, timed)...)
		}
		assert.Equal(b, len(strings.Fields(p.docker("ps", "-aq"))), size/2)
		assert.Equal(b, len(p.images()), 1)

		// The engine looks at all its networks each time it removes one, so no prune can be faster than this.
		var again []marks.Mark
		floors[i] = medianTime(
			func() { again = p.markAll(marks.Release, strings.Fields(p.docker("ps", "-aq", "--no-trunc"))) },
			func() { assert.NilError(b, engine.Marks(p.api()).RemoveMarks(b.Context(), again...)) },
		).Seconds()
	}
	for i, command := range commands {
		tenth, whole := costs[0][i], costs[1][i]
		b.Logf("%-28s time x%.1f (%.2fs to %.2fs), own CPU x%.1f, memory x%.1f (%d to %d MiB)", command,
			float64(whole.wall)/float64(tenth.wall), tenth.wall.Seconds(), whole.wall.Seconds(),
			float64(whole.cpu)/float64(tenth.cpu), float64(whole.rss)/float64(tenth.rss), tenth.rss>>20, whole.rss>>20)
	}
	b.Logf("%-28s time x%.1f (%.2fs to %.2fs)", "the marks' bare removal", floors[1]/floors[0], floors[0], floors[1])
	last := len(commands) - 1
	tenth, whole := costs[0][last].wall.Seconds()-floors[0], costs[1][last].wall.Seconds()-floors[1]
	b.Logf("%-28s time x%.1f (%.2fs to %.2fs)", "the rest of that prune", whole/tenth, tenth, whole)
	b.ReportMetric(0, "ns/op")
}

// addWhatAPruneTakes adds the released half of the sandboxes, and one image for every five, unless they are there.
func (p *project) addWhatAPruneTakes(size int) {
	if len(strings.Fields(p.docker("ps", "-aq"))) == size {
		return
	}
	p.writeDockerfile()
	// With a min-age of 0, a build leaves no hold mark that would protect its version from the prune.
	p.write("harness.yaml", fmt.Sprintf("version: 1.%d\nsandboxes: {min-age: 0}", size/5-1))
	var group errgroup.Group
	group.SetLimit(4)
	for version := range size / 5 {
		group.Go(func() error {
			return p.atVersion(fmt.Sprint("1.", version)).command(plugin, "images", "build", "-q", "--no-prune").Run()
		})
	}
	assert.NilError(p.t, group.Wait())
	p.markAll(marks.Release, p.createSandboxes(size/2))
}

func (p *project) markAll(kind marks.Kind, sandboxes []string) []marks.Mark {
	api := p.api()
	return engine.Map(api, sandboxes, func(id string) marks.Mark {
		mark, err := marks.Put(p.t.Context(), engine.Marks(api), marks.Mark{Kind: kind, Project: p.name, Sandbox: id}, nil)
		assert.Check(p.t, err)
		return mark
	})
}
