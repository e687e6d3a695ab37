//go:build throwaway

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

func BenchmarkCachedBuild(b *testing.B) {
	p := benchProject(b)
	p.write("Dockerfile", "FROM "+base+"\nRUN echo one >/one\nCOPY file /file\nRUN echo two >/two\n")
	p.write("file", "content")
	ours, theirs := p.shell("docker harness images build"), p.shell("docker buildx build -t peer:dev .")
	measureInTurns(b, 1, ours, theirs)
	report(b, 0.5, measureInTurns(b, 25, ours, theirs))
}

func BenchmarkList500(b *testing.B) {
	p := benchProject(b)
	ids, api := p.createSandboxes(500), p.api()
	costs := measureInTurns(b, 25,
		p.shell("docker harness sandboxes ls >/dev/null"),
		p.shell("docker inspect $(docker ps -aq) >/dev/null"),
	)
	report(b, 0.5, costs)
	// The lower bound is the list and the inspections alone, from a process that is already running.
	floor := medianTime(func() {}, func() {
		_, err := engine.Containers(b.Context(), api)
		assert.NilError(b, errors.Join(append(engine.Map(api, ids, func(id string) error {
			_, err := engine.Inspect(b.Context(), api, id)
			return err
		}), err)...))
	})
	b.ReportMetric(float64(floor)/float64(costs[1].wall), "x-floor")
}

// BenchmarkPrune450 has a lower bound: the time to remove the containers
// through the API, as many at a time as prune does, without verdicts or a history.
func BenchmarkPrune450(b *testing.B) {
	p := benchProject(b)
	var ids []string
	ours, theirs := p.shell("docker harness prune -f --min-age 0"), p.shell("docker container prune -f")
	ours.prepare = func() {
		ids = p.createSandboxes(450, "true")
		until(b, "all have stopped", func() bool { return p.docker("ps", "-q") == "" })
	}
	theirs.prepare = ours.prepare
	costs := measureInTurns(b, minRounds, ours, theirs)
	report(b, 0.9, costs)

	api := p.api()
	floor := medianTime(ours.prepare, func() {
		assert.NilError(b, errors.Join(engine.Map(api, ids, func(id string) error { return engine.RemoveContainer(b.Context(), api, id, false) })...))
	})
	b.ReportMetric(float64(floor)/float64(costs[1].wall), "x-floor")
}

func BenchmarkRunAsAUser(b *testing.B) {
	p := benchProject(b)
	p.try("chown", "1001", ".").exits(0)
	flags := " -u 1001:1001 -v " + p.dir + ":/workspace "
	report(b, 1.25, measureInTurns(b, 15,
		p.shell("docker harness run"+flags+"--image "+base+" -- true"),
		p.shell("docker run --rm --init"+flags+base+" true"),
	))
}

func BenchmarkRun(b *testing.B) {
	p := benchProject(b)
	report(b, 1.15, measureInTurns(b, 41,
		p.shell("docker harness run --image "+base+" -- true"),
		p.shell("docker run --rm --init "+base+" true"),
	))
}

// BenchmarkMetadata times the call that docker makes to a plugin before each of its commands.
func BenchmarkMetadata(b *testing.B) {
	p := benchProject(b)
	metadataOf := func(name string) timedCommand {
		return timedCommand{command: func() *exec.Cmd { return p.command(p.home+"/docker/cli-plugins/"+name, "docker-cli-plugin-metadata") }}
	}
	report(b, 0.45, measureInTurns(b, 81, metadataOf("docker-harness"), metadataOf("docker-buildx")))
}

func BenchmarkExec(b *testing.B) {
	p := benchProject(b)
	p.withBase("limits: {pids: 512}")
	name := p.detached("a", idleScript)
	report(b, 1.7, measureInTurns(b, 41, p.shell("docker harness exec "+name+" true"), p.shell("docker exec "+name+" true")))
}

func BenchmarkCount20(b *testing.B) {
	p := benchProject(b)
	ours := p.shell("docker harness run -d --count 20 --image " + base + " -- sleep 3600")
	theirs := p.shell("seq 20 | xargs -P 20 -I N docker run -d --init " + base + " sleep 3600")
	ours.prepare = func() { p.try("sh", "-c", "docker ps -aq | xargs -r docker rm -f").exits(0) }
	theirs.prepare = ours.prepare
	report(b, 0.9, measureInTurns(b, 21, ours, theirs))
}

// BenchmarkFreshness50k runs the same image in two ways. When the image is named by its ID, run does not check whether
// it is stale, so the difference is the cost of that check.
func BenchmarkFreshness50k(b *testing.B) {
	p := benchProject(b)
	p.write("Dockerfile", "FROM "+base+"\nCOPY src /src\n")
	p.write(".dockerignore", ".git\n**/node_modules\n**/*.log\n")
	for i := range 50_000 {
		p.write(fmt.Sprintf("src/%d/%d/file-%d.js", i/1000, i/20, i), strconv.Itoa(i))
	}
	unchecked := p.shell("docker harness run --image " + p.build() + " -- true")
	p.must("run", "true").omits("stale", "not known")
	report(b, 1.25, measureInTurns(b, 25, p.shell("docker harness run -- true"), unchecked))
}

func BenchmarkWatch200(b *testing.B) {
	const window = 20 * time.Second
	p := benchProject(b)
	p.createSandboxes(200, "sleep", "3600")
	watch := p.background("watch")
	watch.await("Nothing to prune")
	b.ReportMetric(medianOf(func() float64 {
		before := cpuTime(b, watch.pid())
		time.Sleep(window)
		return 100 * float64(cpuTime(b, watch.pid())-before) / float64(window)
	}), "%-of-a-core")
	watch.signal(os.Interrupt)
	b.ReportMetric(float64(watch.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10), "MiB")
	b.ReportMetric(0, "ns/op")
}

func BenchmarkDoctor100(b *testing.B) {
	p := benchProject(b)
	p.writeDockerfile()
	p.write("harness.yaml", "images: {agent: {requires: [tar, base64]}}\nlimits: {cpus: 1, memory: 1g}")
	p.build()
	p.createSandboxes(100, "sleep", "3600")
	b.Run("no-probe", func(b *testing.B) {
		report(b, 3, measureInTurns(b, 9, p.shell("docker harness doctor --no-probe"), p.shell("docker harness sandboxes ls")))
	})
	b.Run("full", func(b *testing.B) {
		report(b, 3, measureInTurns(b, 9, p.shell("docker harness doctor"), p.shell("docker run --rm "+base+" true")))
	})
}

func BenchmarkStats50(b *testing.B) {
	p := benchProject(b)
	p.createSandboxes(50, "sleep", "3600")
	report(b, 0.3, measureInTurns(b, 5, p.shell("docker harness stats --no-stream"), p.shell("docker stats --no-stream")))
}

func BenchmarkDiskUsage200k(b *testing.B) {
	p := benchProject(b)
	name := p.running("a")
	p.docker("exec", name, "sh", "-c", "for d in $(seq 2000); do mkdir /tmp/$d && cd /tmp/$d && seq 100 | xargs touch; done")
	report(b, 3, measureInTurns(b, 5, p.shell("docker harness df "+name), p.shell("docker exec "+name+" du -sx /")))
}

func BenchmarkFourImages(b *testing.B) {
	p := benchProject(b)
	p.write("Dockerfile", "FROM "+base+"\nARG N\nRUN head -c 4000000 /dev/urandom >/$N\nRUN echo $N >/name\n")
	p.write("harness.yaml", "images: {a: {args: {N: a}}, b: {args: {N: b}}, c: {args: {N: c}}, d: {args: {N: d}}}")
	p.write("docker-bake.hcl", `target "default" {
  name   = n
  matrix = { n = ["a", "b", "c", "d"] }
  args   = { N = "peer-${n}" }
  tags   = ["peer-${n}:dev"]
}`)
	for _, c := range [][2]string{{"cold", " --no-cache"}, {"cached", ""}} {
		b.Run(c[0], func(b *testing.B) {
			report(b, 1, measureInTurns(b, 7, p.shell("docker harness images build"+c[1]), p.shell("docker buildx bake"+c[1])))
		})
	}
}

// BenchmarkAllowList measures the time that an allow-list adds to a start, relative to a whole docker run.
func BenchmarkAllowList(b *testing.B) {
	e := newThrowaway(b)
	p := e.project()
	e.startMockInternet(p)
	p.allow("ok.example.com")
	p.write("open/harness.yaml", "project: "+p.name+"\nsandboxes: {image: '"+debian+"'}")
	p.must("run", "-d", "sleep", "3600")
	costs := measureInTurns(b, 9,
		p.shell("docker harness run -d true"),
		p.shell("docker run --rm "+debian+" true"),
		p.shell("docker harness -C open run -d true"),
	)
	costs[0].wall -= costs[2].wall
	report(b, 1, costs)

	speed := func(args ...string) float64 {
		out := p.must(append(args, "curl", "-sSfp", "-o", "/dev/null", "-w", "%{speed_download}", "http://ok.example.com/gibibyte")...).stdout
		bytes, err := strconv.ParseFloat(out, 64)
		assert.NilError(b, err)
		return bytes
	}
	var proxied, direct []float64
	for range 5 {
		proxied, direct = append(proxied, speed("run")), append(direct, speed("-C", "open", "run"))
	}
	b.ReportMetric(median(proxied)/median(direct), "x-download-speed")
	b.ReportMetric(median(proxied)/(1<<20), "MiB/s-proxied")
}

// BenchmarkKeys measures what a key adds to a start with the proxy up, and to a request on an open connection.
func BenchmarkKeys(b *testing.B) {
	e := newThrowaway(b)
	p := e.project().with("ANTHROPIC_API_KEY=" + realKey)
	e.startProviders(p)
	p.write("harness.yaml", "sandboxes: {image: '"+debian+"', roles: {plain: {keys: []}}}\n"+
		"network: {presets: [anthropic], keys: [ANTHROPIC_API_KEY], ca: authority.crt}")
	withKey, plain := p.detached("key", idleScript), p.detached("plain", idleScript, "--role", "plain")
	b.Run("request", func(b *testing.B) {
		latency := func(name string) (seconds []float64) {
			out := p.shIn(name, `send -o /dev/null -w '%{time_total}\n' 'https://api.anthropic.com/[0-200]'`).exits(0)
			for _, line := range out.lines()[1:] {
				taken, err := strconv.ParseFloat(line, 64)
				assert.NilError(b, err)
				seconds = append(seconds, taken)
			}
			return seconds
		}
		b.ReportMetric(1000*(median(latency(withKey))-median(latency(plain))), "ms-added")
		b.ReportMetric(20, "ms-goal")
		b.ReportMetric(0, "ns/op")
	})
	// Both would otherwise pay for network.ca, which would hide what the key's own authority costs.
	p.write("harness.yaml", strings.Replace(p.read("harness.yaml"), ", ca: authority.crt", "", 1))
	p.detached("key-again", idleScript)
	b.Run("start", func(b *testing.B) {
		costs := measureInTurns(b, 15,
			p.shell("docker harness run -d true"), p.shell("docker run --rm "+debian+" true"), p.shell("docker harness run -d --role plain true"),
		)
		costs[0].wall -= costs[2].wall
		report(b, 0.5, costs)
	})
}

func BenchmarkDashboard(b *testing.B) {
	p := newThrowaway(b).project()
	p.createSandboxes(50, "sleep", "3600")
	p.createSandboxes(150)
	b.Run("first-frame-on-200", func(b *testing.B) {
		var frames []time.Duration
		for range 9 {
			began, term := time.Now(), p.terminal("ui")
			for !strings.Contains(term.output.String(), "1/200") {
				assert.Assert(b, time.Since(began) < time.Minute)
				time.Sleep(time.Millisecond)
			}
			frames = append(frames, time.Since(began))
			term.send("q").wait()
		}
		report(b, 2, append([]cost{{wall: median(frames)}}, measureInTurns(b, 9, p.shell("docker harness sandboxes ls"))...))
	})
	b.Run("start-up", func(b *testing.B) {
		var total float64
		for _, match := range regexp.MustCompile(`init \S*(charm|clipperhouse|colorful|uniseg|terminfo|muesli|clipboard|dashboard)\S* @\S+ ms, (\S+) ms`).
			FindAllStringSubmatch(p.with("GODEBUG=inittrace=1").try(plugin, "version").stderr, -1) {
			milliseconds, _ := strconv.ParseFloat(match[2], 64)
			total += milliseconds
		}
		b.ReportMetric(total, "ms-of-its-packages")
	})
}
