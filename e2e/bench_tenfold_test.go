//go:build throwaway

package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

// BenchmarkTenfold measures how much more each command costs when the project is ten times as large. Half of the
// sandboxes are kept and half are released, and all images but one are superseded.
func BenchmarkTenfold(b *testing.B) {
	commands := []string{"sandboxes ls", "doctor", "prune --dry-run --min-age 0", "prune -f --min-age 0"}
	full := intFromEnv(b, "HARNESS_BENCH_SANDBOXES", 5000)
	var costs [2][]cost
	var floors [2][]time.Duration
	for i, size := range []int{full / 10, full} {
		p := newLargeProject(b, size)
		for _, command := range commands {
			timed := p.shell("docker harness " + command + " >/dev/null")
			timed.prepare = p.fill
			costs[i] = append(costs[i], measureInTurns(b, minRounds, timed)...)
		}
		assert.Equal(b, len(strings.Fields(p.docker("ps", "-aq"))), size/2)
		assert.Equal(b, len(p.images()), 1)
		floors[i] = p.timeBareRemovals()
	}
	for i, command := range commands {
		tenth, whole := costs[0][i], costs[1][i]
		b.Logf("%-28s time %s, own CPU %s, memory x%.1f (%d to %d MiB)", command, growth(tenth.wall, whole.wall), growth(tenth.cpu, whole.cpu),
			float64(whole.rss)/float64(tenth.rss), tenth.rss>>20, whole.rss>>20)
	}
	for i, what := range []string{"the sandboxes", "the marks", "the images", "all three"} {
		b.Logf("%-28s time %s", "only removing "+what, growth(floors[0][i], floors[1][i]))
	}
	b.ReportMetric(0, "ns/op")
}

func growth(from, to time.Duration) string {
	return fmt.Sprintf("x%.1f (%.2fs to %.2fs)", float64(to)/float64(from), from.Seconds(), to.Seconds())
}

// largeProject can be filled again and again with the same things for a prune to take.
type largeProject struct {
	*project

	size int
	// archive holds the superseded images, because loading them is much faster than building them again.
	archive    string
	superseded []string
	released   []string
	releases   []marks.Mark
}

// newLargeProject makes the kept half of the sandboxes, and one image for every five sandboxes.
func newLargeProject(b *testing.B, size int) *largeProject {
	p := &largeProject{project: benchProject(b), size: size, archive: filepath.Join(b.TempDir(), "images.tar")}
	p.writeDockerfile()
	// With a min-age of 0, a build leaves no hold mark that would protect its version from the prune.
	p.write("harness.yaml", fmt.Sprintf("version: 1.%d\nsandboxes: {min-age: 0}", size/5-1))
	ids := make([]string, size/5)
	var group errgroup.Group
	group.SetLimit(4)
	for version := range ids {
		group.Go(func() error {
			id, err := p.atVersion(fmt.Sprint("1.", version)).command(plugin, "images", "build", "-q", "--no-prune").Output()
			ids[version] = strings.TrimSpace(string(id))
			return err
		})
	}
	assert.NilError(b, group.Wait())
	p.superseded = ids[:len(ids)-1]
	tags := p.docker(slices.Concat([]string{"image", "inspect", "--format", `{{join .RepoTags " "}}`}, p.superseded)...)
	p.docker(slices.Concat([]string{"save", "-o", p.archive}, strings.Fields(tags))...)
	p.markAll(marks.Keep, p.createSandboxes(size/2))
	return p
}

// fill adds the released half of the sandboxes and the superseded images, unless they are there.
func (p *largeProject) fill() {
	if len(strings.Fields(p.docker("ps", "-aq"))) == p.size {
		return
	}
	p.docker("load", "-q", "-i", p.archive)
	assert.Equal(p.t, len(p.images()), len(p.superseded)+1)
	p.released = p.createSandboxes(p.size / 2)
	p.releases = p.markAll(marks.Release, p.released)
}

// timeBareRemovals sends the engine only the removals of a prune, as many at a time as a prune does. No prune can be much faster.
// It returns the median times for the sandboxes, the marks, the images, and all three together.
func (p *largeProject) timeBareRemovals() []time.Duration {
	api, ctx := p.api(), p.t.Context()
	removeEach := func(ids []string, remove func(string) error) error {
		return errors.Join(engine.Map(api, ids, remove)...)
	}
	removals := []func() error{
		func() error {
			return removeEach(p.released, func(id string) error { return engine.RemoveContainer(ctx, api, id, false) })
		},
		func() error { return engine.Marks(api).RemoveMarks(ctx, p.releases...) },
		func() error {
			return removeEach(p.superseded, func(id string) error { return engine.RemoveImage(ctx, api, id) })
		},
	}
	rounds := make([][]time.Duration, len(removals)+1)
	for range minRounds {
		p.fill()
		first := time.Now()
		for i, remove := range removals {
			began := time.Now()
			assert.NilError(p.t, remove())
			rounds[i] = append(rounds[i], time.Since(began))
		}
		rounds[len(removals)] = append(rounds[len(removals)], time.Since(first))
	}
	var medians []time.Duration
	for _, times := range rounds {
		medians = append(medians, median(times))
	}
	return medians
}

func (p *project) markAll(kind marks.Kind, sandboxes []string) []marks.Mark {
	api := p.api()
	return engine.Map(api, sandboxes, func(id string) marks.Mark {
		mark, err := marks.Put(p.t.Context(), engine.Marks(api), marks.Mark{Kind: kind, Project: p.name, Sandbox: id}, nil)
		assert.Check(p.t, err)
		return mark
	})
}
