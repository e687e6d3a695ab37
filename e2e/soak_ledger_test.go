//go:build throwaway

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
)

// soakProject is a project with the image that it needs.
type soakProject struct {
	*project

	network  string
	building sync.Mutex
	// using is read-locked while something is made from the current image, which must stay current until then.
	using   sync.RWMutex
	version int
	current string
}

// configure replaces harness.yaml in one step, since other processes read it.
func (p *soakProject) configure(protect string) {
	p.write("next.yaml", fmt.Sprintf("version: 1.%d\nsandboxes: {protect: [%s]}\nlimits: {pids: 64}\n%s", p.version, protect, p.network))
	assert.Check(p.t, os.Rename(filepath.Join(p.dir, "next.yaml"), filepath.Join(p.dir, "harness.yaml")))
}

// entry is what one worker was promised about one container. A reason to need it is added only once its command
// has succeeded, and is taken away before its command is tried, so a crash never makes the ledger ask too much.
type entry struct {
	project *soakProject
	name    string

	owner                                        *process
	leased, kept, protected, released, bystander bool
	// plain has neither owner nor lease, and so is in use for as long as it runs.
	plain bool
	// runsIn is the epoch in which it was started, for as long as nothing has had the right to stop it.
	runsIn int64
	// tag is a bystander's own name for its image.
	tag  string
	past []string
}

func (e *entry) needed(epoch int64) bool {
	return e.bystander || e.kept || e.protected || !e.released && (e.owner != nil || e.leased || e.plain && e.runsIn == epoch)
}

func (s *soak) lose(format string, args ...any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lost = append(s.lost, time.Now().Format(time.TimeOnly+" ")+fmt.Sprintf(format, args...))
}

// steadily asks until there is an answer that no crash overlapped, and returns its epoch.
func (s *soak) steadily(ask func() error) (epoch int64, found bool) {
	var err error
	for range 100 {
		epoch = s.up()
		if err = ask(); s.epoch.Load() == epoch && (err == nil || errdefs.IsNotFound(err)) {
			return epoch, err == nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	s.lose("the engine does not answer: %v", err)
	return epoch, false
}

func (s *soak) hasImage(ref string) bool {
	_, found := s.steadily(func() error { _, err := s.api.ImageInspect(s.t.Context(), ref); return err })
	return found
}

// audit checks an entry against the engine, and reports whether its container is still there.
// It comes before every change to an entry, so no time in which one was needed goes unchecked.
func (s *soak) audit(e *entry) bool {
	var c container.InspectResponse
	epoch, found := s.steadily(func() error {
		result, err := s.api.ContainerInspect(s.t.Context(), e.name, client.ContainerInspectOptions{})
		c = result.Container
		return err
	})
	s.mutex.Lock()
	for _, m := range c.Mounts {
		s.volumes[m.Name] = true
	}
	s.mutex.Unlock()
	if !e.needed(epoch) {
		e.runsIn = 0
		return found
	}
	s.count("audits of needed containers")
	var missing string
	switch {
	case !found:
		missing = "was removed"
	case e.runsIn == epoch && !c.State.Running:
		missing = "was stopped"
	case !s.hasImage(cmp.Or(e.tag, c.Image)):
		missing = "lost its image"
	case c.HostConfig.NetworkMode != "none" && !s.hasProxy(string(c.HostConfig.NetworkMode)):
		missing = "lost its network or its proxy"
	}
	// A crash since the first answer may have ended the need.
	if missing != "" && e.needed(s.epoch.Load()) {
		s.lose("%s %s after: %s", e.name, missing, strings.Join(e.past, ", "))
	}
	return found
}

// hasProxy waits a little, because a proxy that was dismissed as a sandbox joined it is put back.
func (s *soak) hasProxy(network string) bool {
	for range 50 {
		var served bool
		if _, found := s.steadily(func() error {
			proxies, err := s.api.ContainerList(s.t.Context(), client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("name", "harness-proxy")})
			if err != nil {
				return err
			}
			served = slices.ContainsFunc(proxies.Items, func(c container.Summary) bool { return c.NetworkSettings.Networks[network] != nil })
			_, err = s.api.NetworkInspect(s.t.Context(), network, client.NetworkInspectOptions{})
			return err
		}); !found || served {
			return found
		}
		time.Sleep(200 * time.Millisecond)
	}
	return false
}

// leftBehind gives up every sandbox, prunes once, and lists whatever is then on the engine beside what it began with.
func (s *soak) leftBehind() []string {
	var left []string
	expected := []string{base, debian, "bridge", "host", "none"}
	for _, p := range s.projects {
		p.configure("")
		for _, verb := range []string{"unkeep", "release"} {
			if ids := p.must("sandboxes", "ls", "-q").lines(); len(ids) > 0 {
				p.must(append([]string{"sandboxes", verb}, ids...)...)
			}
		}
		p.must("prune", "-f", "--min-age", "0")
		if tags := strings.Fields(p.docker("images", "--format", "{{.Repository}}:{{.Tag}}", p.name+"-*:mine")); len(tags) > 0 {
			p.docker(append([]string{"rmi"}, tags...)...)
			p.must("images", "prune", "-f")
		}
		expected = append(expected, p.agent(fmt.Sprint("1.", p.version)))
		assert.Check(s.t, s.hasImage(p.current), "the current image is gone")
	}
	p := s.projects[0]
	for _, list := range [][]string{
		{"ps", "-a", "--format", "{{.Names}}"},
		{"images", "-a", "--format", "{{.Repository}}:{{.Tag}}"},
		{"network", "ls", "--format", "{{.Name}}"},
	} {
		left = append(left, slices.DeleteFunc(strings.Fields(p.docker(list...)), func(name string) bool { return slices.Contains(expected, name) })...)
	}
	volumes, err := s.api.VolumeList(s.t.Context(), client.VolumeListOptions{})
	assert.NilError(s.t, err)
	for _, v := range volumes.Items {
		// The engine makes a volume before it stores the container, and nothing says whose it was if it crashes in between.
		made, _ := time.Parse(time.RFC3339, v.CreatedAt)
		if !s.volumes[v.Name] && slices.ContainsFunc(s.crashes, func(at time.Time) bool { return at.Sub(made).Abs() < 3*time.Second }) {
			s.count("volumes of creations that a crash cut short")
		} else {
			left = append(left, "volume "+v.Name)
		}
	}
	return left
}
