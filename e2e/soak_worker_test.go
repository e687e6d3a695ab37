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

// worker acts as one orchestrator. No other worker touches its containers, so it knows which of them must stay.
type worker struct {
	*soak

	random  *rand.Rand
	name    string
	made    int
	entries []*ledgerEntry
	// privateProject is made when a situation first needs it.
	privateProject *soakProject
}

func (w *worker) oneChanceIn(oneIn int) bool { return w.random.IntN(oneIn) == 0 }

// step performs one random operation.
func (w *worker) step() {
	p := w.projects[w.random.IntN(4)/3]
	switch roll := w.random.IntN(100); {
	case roll < 2 && p.building.TryLock():
		defer p.building.Unlock()
		w.build(p)
	case roll < 3:
		w.killRun(p)
	case roll < 4:
		w.createBystander(p)
	case len(w.entries) < 3, roll < 12 && len(w.entries) < 8:
		w.create(p)
	default:
		i := w.random.IntN(len(w.entries))
		e := w.entries[i]
		if !w.audit(e) {
			w.stopNeeding(e)
			w.entries = slices.Delete(w.entries, i, i+1)
			w.step()
			return
		}
		w.change(e)
		if !e.needed(w.awaitEngine()) {
			e.runsIn = 0
		}
	}
}

// attempt runs an operation on an entry, and reports whether it succeeded.
func (w *worker) attempt(e *ledgerEntry, what string, operation func() error) bool {
	epoch := w.awaitEngine()
	w.count(what)
	err := operation()
	e.past = append(e.past, fmt.Sprint(time.Now().Format("15:04:05.000 "), what, " ", err == nil))
	// A container that is not needed may be pruned at any moment, so an error about it is expected.
	if err != nil && (e.needed(epoch) || len(e.past) == 1) {
		w.recordFailure(epoch, what+" "+e.name, err.Error())
	}
	return err == nil
}

func (w *worker) command(e *ledgerEntry, what string, args ...string) bool {
	return w.attempt(e, what, func() error {
		if r := e.project.try(plugin, args...); r.code != 0 {
			return errors.New(r.stderr)
		}
		return nil
	})
}

func (w *worker) mark(e *ledgerEntry, verb string, flags ...string) bool {
	return w.command(e, verb, append([]string{"sandboxes", verb, e.name}, flags...)...)
}

func (w *worker) newEntry(p *soakProject) *ledgerEntry {
	w.made++
	return &ledgerEntry{project: p, name: p.container(fmt.Sprint(w.name, "-", w.made))}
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
	e.protected = w.oneChanceIn(12)
	if e.protected {
		flags = append(flags, "--role", "architect")
	}
	p.using.RLock()
	defer p.using.RUnlock()
	var made bool
	epoch := w.awaitEngine()
	if e.plain || w.oneChanceIn(3) {
		if p.network == "" {
			flags = append(flags, "--network", "none")
		}
		e.kept = w.oneChanceIn(6)
		if e.kept {
			flags = append(flags, "--keep")
		}
		made, e.runsIn = w.command(e, "run", slices.Concat([]string{"run", "-d", "--name", e.name, "-v", "/data"}, flags, []string{"sleep", "86400"})...), epoch
	} else {
		labels := map[string]string{}
		for _, label := range p.try(plugin, append([]string{"labels"}, flags...)...).lines() {
			key, value, _ := strings.Cut(label, "=")
			labels[key] = value
		}
		made = w.attempt(e, "create", func() error { return w.createThroughAPI(e, labels) })
	}
	if made {
		w.entries = append(w.entries, e)
	} else {
		w.stopNeeding(e)
	}
}

func (w *worker) createThroughAPI(e *ledgerEntry, labels map[string]string) error {
	_, err := w.api.ContainerCreate(w.t.Context(), client.ContainerCreateOptions{
		Name: e.name,
		Config: &container.Config{
			Image: e.project.current, Cmd: []string{"sh", "-c", idleScript},
			Labels: labels, Volumes: map[string]struct{}{"/data": {}},
		},
		HostConfig: &container.HostConfig{NetworkMode: "none"},
	})
	return err
}

// createBystander uses a project's image as someone outside the project would: it makes a container from the image, and
// sometimes adds a tag of its own.
func (w *worker) createBystander(p *soakProject) {
	p.using.RLock()
	defer p.using.RUnlock()
	e := w.newEntry(p)
	e.bystander = true
	if w.oneChanceIn(2) {
		e.tag = e.name + ":mine"
	}
	if w.attempt(e, "bystander", func() error {
		if e.tag != "" {
			if _, err := w.api.ImageTag(w.t.Context(), client.ImageTagOptions{Source: p.current, Target: e.tag}); err != nil {
				return err
			}
		}
		return w.createThroughAPI(e, nil)
	}) {
		w.entries = append(w.entries, e)
	} else {
		w.stopNeeding(e)
	}
}

// killRun kills an attached run at a random moment. The prunes have to remove whatever it has made by then.
func (w *worker) killRun(p *soakProject) {
	p.using.RLock()
	defer p.using.RUnlock()
	w.awaitEngine()
	w.count("run killed")
	run := p.start(p.command(plugin, "run", "-v", "/data", "sleep", "86400"))
	time.Sleep(time.Duration(w.random.IntN(1200)) * time.Millisecond)
	run.kill()
}

func (w *worker) change(e *ledgerEntry) {
	switch roll := w.random.IntN(100); {
	case e.bystander, e.promised, roll < 4:
		w.remove(e)
	case roll < 12:
		epoch := w.awaitEngine()
		// A prune that saw it while it was not needed may still stop it, so only the first start is sure to last.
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
		e.plain = false
		if w.mark(e, "renew", "--ttl", "24h") {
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

// remove deletes a container, as an orchestrator does when it has finished with it.
func (w *worker) remove(e *ledgerEntry) {
	w.count("remove")
	bystander := e.bystander
	w.stopNeeding(e)
	if !bystander {
		e.project.try(plugin, "sandboxes", "rm", "-f", e.name)
	}
}

// stopNeeding removes every reason to need an entry from the ledger, and removes the container of a bystander.
func (w *worker) stopNeeding(e *ledgerEntry) {
	if e.owner != nil {
		e.owner.kill()
	}
	if e.bystander {
		var volumes []container.MountPoint
		w.askBetweenCrashes(func() error {
			c, err := w.api.ContainerInspect(w.t.Context(), e.name, client.ContainerInspectOptions{})
			if volumes = append(volumes, c.Container.Mounts...); err == nil {
				_, err = w.api.ContainerRemove(w.t.Context(), e.name, client.ContainerRemoveOptions{Force: true})
			}
			return err
		})
		for _, m := range volumes {
			w.askBetweenCrashes(func() error {
				_, err := w.api.VolumeRemove(w.t.Context(), m.Name, client.VolumeRemoveOptions{})
				return err
			})
		}
	}
	if e.tag != "" {
		// The engine refuses to remove an image's last tag while a sandbox uses it. leftBehind removes such tags.
		_, _ = w.api.ImageRemove(w.t.Context(), e.tag, client.ImageRemoveOptions{})
	}
	*e = ledgerEntry{project: e.project, name: e.name}
}

// finish audits each entry one last time. The sandboxes stay, for the last prune to remove.
func (w *worker) finish() {
	for _, e := range w.entries {
		w.audit(e)
		w.stopNeeding(e)
	}
}

// build builds a new version, or builds the current version again.
func (w *worker) build(p *soakProject) {
	version, flags := p.version+min(w.random.IntN(4), 1), []string{}
	// Other workers may use the current image during a build only if the build does not replace or prune it.
	beside := version > p.version && w.oneChanceIn(2)
	if beside {
		flags = []string{"--no-prune"}
	}
	supersede := func() {
		p.using.Lock()
		if !w.hasImage(p.current) {
			w.recordViolation("the current image of %s was removed", p.name)
		}
	}
	if !beside {
		supersede()
	}
	var built result
	w.count("build")
	for try := 1; ; try++ {
		epoch := w.awaitEngine()
		args := append([]string{"images", "build", "-q", "--build-arg", fmt.Sprint("V=", w.random.Uint32())}, flags...)
		built = p.atVersion(fmt.Sprint("1.", version)).try(plugin, args...)
		if built.code != 0 {
			w.recordFailure(epoch, "build", built.stderr)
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
