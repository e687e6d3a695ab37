package e2e

import (
	"bufio"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// namesByID maps the IDs of the test's containers and images to names that are the same in every round.
func (p *project) namesByID() map[string]string {
	names := map[string]string{}
	for _, line := range slices.Concat(
		p.try("docker", "ps", "-a", "--no-trunc", "--format", "{{.ID}} {{.Names}}", "--filter", "name="+p.name).lines(),
		p.try("docker", "images", "--no-trunc", "--format", "{{.ID}} {{.Repository}}:{{.Tag}}", p.name+"*").lines(),
	) {
		id, name, _ := strings.Cut(line, " ")
		names[id] = max(names[id], p.shortName(name))
	}
	return names
}

// existing returns the given names that belong to one of the test's containers or images.
func (p *project) existing(names ...string) []string {
	all := slices.Collect(maps.Values(p.namesByID()))
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(all, name) })
}

func (p *project) marksOf(kinds ...string) []string {
	found := strings.Fields(p.docker("network", "ls", "--format", `{{.Label "harness.mark"}}`, "--filter", "label=harness.mark.project="+p.name))
	return slices.DeleteFunc(found, func(kind string) bool { return !slices.Contains(kinds, kind) })
}

// Each container and image that must stay is protected by exactly one fact. If prune treated a fact that it could not
// read as false, it would remove one of them.
func TestFaultsInAPrune(t *testing.T) {
	p := sweepProject(t)
	p.writeDockerfile()
	p.write("harness.yaml", "version: 2.0")
	p.atVersion("0.1").build()
	p.bystander("bystander", p.agentImage("0.1"))
	p.docker("tag", p.atVersion("0.2").build(), p.name+"-mine:1")
	p.build()
	p.must("sandboxes", "keep", p.created("marked", base))
	p.must("sandboxes", "renew", "--ttl", "1h", p.created("renewed", base, "--label", "harness.ttl=1ms"))
	p.docker("exec", "-d", p.running("busy", p.deadOwner()...), "sleep", "3600")
	p.docker("commit", p.container("marked"), p.name+"-commit:1")
	p.bystander("heir", p.name+"-commit:1")
	dead, volume := p.deadOwner(), ""

	sweep{
		project: p, args: []string{"prune", "-f", "--min-age", "0"},
		prepare: func() map[string]string {
			p.atVersion("0.9").build("--no-prune", "--tag", "0.8")
			volume = p.inspect(p.created("stopped", p.agentImage("0.9"), "-v", "/data"), "{{range .Mounts}}{{.Name}}{{end}}")
			p.running("orphan", dead...)
			p.must("sandboxes", "release", p.container("stopped"), p.created("gone", base))
			p.docker("rm", p.container("gone"))
			return p.namesByID()
		},
		checkIntact: func(request string) {
			needed := []string{"bystander", "marked", "renewed", "busy", "heir", "agent:0.1", "agent:2.0", "mine:1", "commit:1"}
			assert.Assert(t, is.DeepEqual(p.existing(slices.Clone(needed)...), needed), request)
			assert.Assert(t, is.Equal(p.inspect(p.container("busy"), "{{.State.Status}}"), "running"), request)
			assert.Assert(t, p.exists("image", p.agentImage("0.2")) && len(p.marksOf("keep", "renew")) == 2, request)
		},
		remainingWork: func() []string {
			left := slices.Concat(
				p.existing("stopped", "orphan", "agent:0.8", "agent:0.9"),
				p.marksOf("release", "stop", "prune", "volumes"),
			)
			if p.exists("volume", volume) {
				left = append(left, "a volume")
			}
			return left
		},
	}.run(t)
}

func TestFaultsInABuild(t *testing.T) {
	p := sweepProject(t)
	p.write("harness.yaml", "version: 2.0")
	p.writeDockerfile()
	used := p.build()
	p.bystander("bystander", p.agentImage("2.0"))
	round, before := 0, ""

	sweep{
		project: p, args: []string{"images", "build", "--progress", "quiet"},
		prepare: func() map[string]string {
			round++
			before = p.inspect(p.agentImage("2.0"), "{{.Id}}")
			p.write("Dockerfile", fmt.Sprintf("FROM %s\nENV ROUND=%d", base, round))
			p.atVersion("0.9").build("--no-prune")
			return map[string]string{used: "used", before: "replaced", p.inspect(p.agentImage("0.9"), "{{.Id}}"): "old"}
		},
		checkIntact: func(request string) {
			assert.Assert(t, p.exists("image", used), request)
			unbuilt := p.inspect(p.agentImage("2.0"), "{{.Id}}") == before
			assert.Assert(t, !unbuilt || p.exists("image", p.agentImage("0.9")), "a failed build removed an image: %s", request)
		},
		remainingWork: func() []string {
			left := p.marksOf("build", "hold")
			for _, image := range rows[imageRow](p.must("images", "ls", "--format", "json")) {
				if image.ID != used && (image.Tag != "2.0" || image.ID == before) {
					left = append(left, image.Tag)
				}
			}
			return left
		},
	}.run(t)
}

func TestFaultsInACapUpdate(t *testing.T) {
	p := sweepProject(t)
	holder := p.runningScript("holder", holdMemoryScript)
	p.awaitLog(holder, "ready")
	small := p.running("small")
	// 32m is less than the holder uses. If its memory use cannot be read, the command must still refuse the cap.
	p.withRelay(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/stats") && answerWithError(w)
	}).
		harness("limits", "set", "--memory", "32m", holder).exits(1).says("planted fault")
	assert.Check(t, is.Equal(p.inspect(holder, "{{.HostConfig.Memory}}"), "0"))

	sweep{
		project: p, args: []string{"limits", "set", "--memory", "256m", "--pids", "50", holder, small},
		prepare: func() map[string]string {
			p.must("limits", "set", "--memory", "512m", "--pids", "99", holder, small)
			return p.namesByID()
		},
		checkIntact: func(request string) {
			assert.Assert(t, is.Len(strings.Fields(p.docker("ps", "-q", "--filter", "name="+p.name)), 2), request)
			assert.Assert(t, len(p.marksOf("caps")) >= 2, "a cap is no longer recorded as set by name: %s", request)
		},
		remainingWork: func() []string {
			return slices.DeleteFunc([]string{holder, small}, func(name string) bool {
				return p.inspect(name, "{{.HostConfig.Memory}} {{.HostConfig.PidsLimit}}") == "268435456 50"
			})
		},
	}.run(t)
}

func TestFaultsInMidBuild(t *testing.T) {
	p := parallel(t)
	// The first step prints nothing for longer than the timeout for BuildKit, which must not count as a failure.
	p.write("Dockerfile", "FROM "+base+"\nRUN sleep 12 # "+p.name+"\nRUN sleep 3600\n")
	var frozen atomic.Bool
	build := p.withRelayHandler(func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		engine.ServeHTTP(freezer{w, &frozen}, r)
	}).with("HARNESS_ENGINE_TIMEOUT=1s")
	var r result
	// On a busy machine, such a short timeout can expire before the build starts, so the test tries again.
	until(t, "the build reaches its second step", func() bool {
		command := build.background("images", "build", "--progress", "plain")
		go func() {
			for t.Context().Err() == nil && !strings.Contains(command.stderr.String(), "RUN sleep 3600") {
				time.Sleep(50 * time.Millisecond)
			}
			frozen.Store(true)
		}()
		defer time.AfterFunc(2*time.Minute, command.kill).Stop()
		r = command.wait()
		return frozen.Load()
	})
	r.exits(1).says("did not answer within 10s")
}

// freezer drops everything that the engine sends on an upgraded connection, once frozen is set.
type freezer struct {
	http.ResponseWriter

	frozen *atomic.Bool
}

func (f freezer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(f.ResponseWriter).Hijack()
	return frozenConn{conn, f.frozen}, buffered, err
}

type frozenConn struct {
	net.Conn

	frozen *atomic.Bool
}

func (c frozenConn) Write(p []byte) (int, error) {
	if c.frozen.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}
