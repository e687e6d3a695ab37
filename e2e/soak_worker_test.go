//go:build throwaway

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// worker is one orchestrator. No other touches its containers, so it knows what it was promised about each.
type worker struct {
	*soak

	random  *rand.Rand
	name    string
	made    int
	entries []*entry
}

func (w *worker) chance(oneIn int) bool { return w.random.IntN(oneIn) == 0 }

// step is one operation.
func (w *worker) step() {
	p := w.projects[w.random.IntN(4)/3]
	switch roll := w.random.IntN(100); {
	case roll < 2 && p.building.TryLock():
		defer p.building.Unlock()
		w.build(p)
	case roll < 3:
		w.killRun(p)
	case roll < 4:
		w.standBy(p)
	case len(w.entries) < 3, roll < 12 && len(w.entries) < 8:
		w.create(p)
	default:
		i := w.random.IntN(len(w.entries))
		if e := w.entries[i]; !w.audit(e) {
			w.giveUp(e)
			w.entries = slices.Delete(w.entries, i, i+1)
			w.step()
		} else if w.change(e); !e.needed(w.up()) {
			e.runsIn = 0
		}
	}
}

// attempt runs an operation on an entry, and reports whether it succeeded.
func (w *worker) attempt(e *entry, what string, operation func() error) bool {
	epoch := w.up()
	w.count(what)
	err := operation()
	e.past = append(e.past, fmt.Sprint(time.Now().Format("15:04:05.000 "), what, " ", err == nil))
	// What nothing needs may go at any moment.
	if err != nil && (e.needed(epoch) || len(e.past) == 1) {
		w.refused(epoch, what+" "+e.name, err.Error())
	}
	return err == nil
}

func (w *worker) command(e *entry, what string, args ...string) bool {
	return w.attempt(e, what, func() error {
		if r := e.project.try(plugin, args...); r.code != 0 {
			return errors.New(r.stderr)
		}
		return nil
	})
}

func (w *worker) mark(e *entry, verb string, flags ...string) bool {
	return w.command(e, verb, append([]string{"sandboxes", verb, e.name}, flags...)...)
}

func (w *worker) newEntry(p *soakProject) *entry {
	w.made++
	return &entry{project: p, name: p.container(fmt.Sprint(w.name, "-", w.made))}
}

func (w *worker) create(p *soakProject) {
	e, flags := w.newEntry(p), []string{}
	switch w.random.IntN(3) {
	case 0:
		e.owner = p.owner()
		flags = append(flags, "--owner", e.owner.pid())
	case 1:
		e.leased, flags = true, append(flags, "--ttl", "24h")
	default:
		e.plain = true
	}
	if e.protected = w.chance(12); e.protected {
		flags = append(flags, "--role", "architect")
	}
	p.using.RLock()
	defer p.using.RUnlock()
	var made bool
	epoch := w.up()
	if e.plain || w.chance(3) {
		if p.network == "" {
			flags = append(flags, "--network", "none")
		}
		if e.kept = w.chance(6); e.kept {
			flags = append(flags, "--keep")
		}
		made, e.runsIn = w.command(e, "run", slices.Concat([]string{"run", "-d", "--name", e.name, "-v", "/data"}, flags, []string{"sleep", "86400"})...), epoch
	} else {
		labels := map[string]string{}
		for _, label := range p.try(plugin, append([]string{"labels"}, flags...)...).lines() {
			key, value, _ := strings.Cut(label, "=")
			labels[key] = value
		}
		made = w.attempt(e, "create", func() error { return w.createPlainly(e, labels) })
	}
	if made {
		w.entries = append(w.entries, e)
	} else {
		w.giveUp(e)
	}
}

func (w *worker) createPlainly(e *entry, labels map[string]string) error {
	_, err := w.api.ContainerCreate(w.t.Context(), client.ContainerCreateOptions{
		Name:       e.name,
		Config:     &container.Config{Image: e.project.current, Cmd: []string{"sh", "-c", idle}, Labels: labels, Volumes: map[string]struct{}{"/data": {}}},
		HostConfig: &container.HostConfig{NetworkMode: "none"},
	})
	return err
}

// standBy uses a project's image as someone else would: for a container, and perhaps under a tag of their own.
func (w *worker) standBy(p *soakProject) {
	p.using.RLock()
	defer p.using.RUnlock()
	e := w.newEntry(p)
	e.bystander = true
	if w.chance(2) {
		e.tag = e.name + ":mine"
	}
	if w.attempt(e, "bystander", func() error {
		if e.tag != "" {
			if _, err := w.api.ImageTag(w.t.Context(), client.ImageTagOptions{Source: p.current, Target: e.tag}); err != nil {
				return err
			}
		}
		return w.createPlainly(e, nil)
	}) {
		w.entries = append(w.entries, e)
	} else {
		w.giveUp(e)
	}
}

// killRun kills an attached run at some point of its work. All that it has made by then is for the prunes.
func (w *worker) killRun(p *soakProject) {
	p.using.RLock()
	defer p.using.RUnlock()
	w.up()
	w.count("run killed")
	run := p.start(p.command(plugin, "run", "-v", "/data", "sleep", "86400"))
	time.Sleep(time.Duration(w.random.IntN(1200)) * time.Millisecond)
	run.kill()
}

func (w *worker) change(e *entry) {
	switch roll := w.random.IntN(100); {
	case e.bystander, roll < 4:
		w.remove(e)
	case roll < 12:
		epoch := w.up()
		// A prune that once found it unneeded may still stop it, so only a first start is sure to last.
		if w.attempt(e, "start", func() error {
			_, err := w.api.ContainerStart(w.t.Context(), e.name, client.ContainerStartOptions{})
			return err
		}) && len(e.past) == 2 {
			e.runsIn = epoch
		}
	case roll < 19:
		e.runsIn = 0
		w.mark(e, "stop")
	case roll < 32:
		e.kept = w.mark(e, "keep") || e.kept
	case roll < 52:
		e.kept = false
		w.mark(e, "unkeep")
	case roll < 70:
		if e.plain = false; w.mark(e, "renew", "--ttl", "24h") {
			e.leased, e.released = true, false
		}
	case roll < 76:
		e.plain, e.leased = false, false
		w.mark(e, "renew", "--ttl", "1ms")
	case roll < 86 && e.owner != nil:
		w.count("owner killed")
		e.owner.kill()
		e.owner = nil
	default:
		e.released = true
		w.mark(e, "release")
	}
}

// remove is how an orchestrator ends a container itself.
func (w *worker) remove(e *entry) {
	w.count("remove")
	bystander := e.bystander
	if w.giveUp(e); !bystander {
		e.project.try(plugin, "sandboxes", "rm", "-f", e.name)
	}
}

// giveUp ends all need of an entry.
func (w *worker) giveUp(e *entry) {
	if e.owner != nil {
		e.owner.kill()
	}
	if e.bystander {
		var volumes []container.MountPoint
		w.steadily(func() error {
			c, err := w.api.ContainerInspect(w.t.Context(), e.name, client.ContainerInspectOptions{})
			if volumes = append(volumes, c.Container.Mounts...); err == nil {
				_, err = w.api.ContainerRemove(w.t.Context(), e.name, client.ContainerRemoveOptions{Force: true})
			}
			return err
		})
		for _, m := range volumes {
			w.steadily(func() error {
				_, err := w.api.VolumeRemove(w.t.Context(), m.Name, client.VolumeRemoveOptions{})
				return err
			})
		}
	}
	if e.tag != "" {
		// The engine refuses an image's last tag while a sandbox uses it. Such a tag is taken off at the end.
		_, _ = w.api.ImageRemove(w.t.Context(), e.tag, client.ImageRemoveOptions{})
	}
	*e = entry{project: e.project, name: e.name}
}

// leave makes the last audit. The sandboxes stay, for the last prune.
func (w *worker) leave() {
	for _, e := range w.entries {
		w.audit(e)
		w.giveUp(e)
	}
}

// build makes a new version, or the current one anew.
func (w *worker) build(p *soakProject) {
	version, flags := p.version+min(w.random.IntN(4), 1), []string{}
	// Only a build that leaves the current image alone can run while others use that.
	beside := version > p.version && w.chance(2)
	if beside {
		flags = []string{"--no-prune"}
	}
	supersede := func() {
		p.using.Lock()
		if !w.hasImage(p.current) {
			w.lose("the current image of %s was removed", p.name)
		}
	}
	if !beside {
		supersede()
	}
	var built result
	w.count("build")
	for try := 1; ; try++ {
		epoch := w.up()
		built = p.at(fmt.Sprint("1.", version)).try(plugin, append([]string{"images", "build", "-q", "--build-arg", fmt.Sprint("V=", w.random.Uint32())}, flags...)...)
		if built.code != 0 {
			w.refused(epoch, "build", built.stderr)
		}
		if built.stdout != "" || try == 10 {
			break
		}
	}
	if beside {
		supersede()
	}
	defer p.using.Unlock()
	p.version, p.current = version, strings.TrimSpace(built.stdout)
	p.configure("architect")
}
