//go:build throwaway

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// withFiles makes the project a packed repository of source files of about 2 kB, whose history has ten commits.
func (p *project) withFiles(count int) *project {
	p.loadGitImage()
	p = p.withRepository()
	for commit := range 10 {
		for i := commit; i < count; i += 10 {
			var content strings.Builder
			for line := range 50 {
				fmt.Fprintf(&content, "export const value%d = compute(%d, %d);\n", line, i, i*line*7919%10007)
			}
			p.write(fmt.Sprintf("src/%d/%d/file-%d.js", i/1000, i/20, i), content.String())
		}
		p.git("add", "-A")
		p.git("-c", "gc.auto=0", "commit", "-qm", "work")
	}
	p.git("gc", "-q")
	return p
}

func BenchmarkClone10k(b *testing.B) {
	p := benchProject(b).withFiles(10_000)
	peer := func(count int) timedCommand {
		command := p.shell(fmt.Sprintf("for i in $(seq %d); do git clone -q --no-local . ../peer/$i && docker run --rm %s true || exit; done", count, gitImage))
		command.prepare = func() { p.try("sh", "-c", "rm -rf ../peer; sync").exits(0) }
		return command
	}
	b.Run("one", func(b *testing.B) {
		ours := p.shell("docker harness run --clone -- true")
		ours.prepare = peer(1).prepare
		// The peer leaves its clone on the disk, while run also removes the checkout.
		deletion := p.shell("rm -rf ../peer")
		costs := measureInTurns(b, 9, ours, peer(1), deletion)
		report(b, 1.5, costs)
		b.ReportMetric(float64(costs[0].wall)/float64(costs[1].wall+costs[2].wall), "x-with-peers-deletion")
	})
	b.Run("eight", func(b *testing.B) {
		ours := p.shell("docker wait $(docker harness run -d --clone --count 8 -- true)")
		ours.prepare = func() { p.try("sh", "-c", "docker harness prune -f --min-age 0 --discard-work; sync").exits(0) }
		report(b, 1, measureInTurns(b, minRounds, ours, peer(8)))
	})
	b.Run("memory-with-1GB-more", func(b *testing.B) {
		run := p.shell("docker harness run --clone -- true")
		small := measureInTurns(b, minRounds, run)[0]
		// A child's figure for memory starts at this process's own, so the files are not made here.
		p.try("sh", "-c", "for i in $(seq 10); do head -c 100M /dev/urandom >large-$i; done").exits(0)
		p.git("config", "core.compression", "0")
		p.git("config", "core.bigFileThreshold", "1m")
		p.commit(0)
		p.git("gc", "-q")
		large := measureInTurns(b, minRounds, run)[0]
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(large.rss)/float64(small.rss), "x-ratio")
		b.ReportMetric(float64(large.rss>>20), "MiB")
	})
}

// BenchmarkLookingForWork450 compares a prune with one that does not look, on sandboxes that have no repository.
func BenchmarkLookingForWork450(b *testing.B) {
	p := benchProject(b)
	for _, c := range [][2]string{{"wrote-nothing", "true"}, {"wrote-a-file", "echo x >/tmp/x"}} {
		b.Run(c[0], func(b *testing.B) {
			ours, theirs := p.shell("docker harness prune -f --min-age 0"), p.shell("docker harness prune -f --min-age 0 --discard-work")
			ours.prepare = func() {
				p.createSandboxes(450, "sh", "-c", c[1])
				until(b, "all have stopped", func() bool { return p.docker("ps", "-q") == "" })
			}
			theirs.prepare = ours.prepare
			report(b, 1.1, measureInTurns(b, minRounds, ours, theirs))
		})
	}
}
