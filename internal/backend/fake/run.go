package fake

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/sandbox"
)

// The exit codes of a command that was stopped, and of one that was killed.
const (
	exitTerminated = 143
)

// Create implements backend.Backend.
func (b *Backend) Create(ctx context.Context, spec backend.Spec) (created backend.Created, err error) {
	err = b.do(ctx, Create, func() error {
		for _, other := range b.sandboxes {
			if other.Name == spec.Name {
				return fmt.Errorf("the name %q is already in use", spec.Name)
			}
		}
		// Like any back end that fetches images by itself, this one is the first to know the image's ID.
		labels := maps.Clone(spec.Labels)
		labels[backend.LabelImageID] = cmp.Or(spec.Image.ID, "id of "+spec.Image.Reference)
		e := b.add(sandbox.Sandbox{
			Name: spec.Name, Labels: labels, Image: spec.Image.Reference, ImageID: labels[backend.LabelImageID],
			State: sandbox.StateCreated, Limits: spec.Limits, HasAllowlist: spec.HasAllowlist(), StopTimeout: 10 * time.Second,
		})
		e.spec, e.Terminal = spec, spec.Streams.Terminal
		e.SetEnv(spec.Env)
		e.SetLabels(e.Labels)
		for _, m := range spec.Mounts {
			if m.Type == sandbox.MountVolume && m.Source == "" {
				m.Source = b.newID()
				b.volumes[m.Source], e.AnonymousVolumes = true, append(e.AnonymousVolumes, m.Source)
			}
			e.Mounts = append(e.Mounts, m.Mount)
		}
		if e.HasCompanions() {
			b.companions[e.ID] = sandbox.StateCreated
		}
		created.Sandbox = e.Sandbox
		return nil
	})
	return created, err
}

func (b *Backend) add(s sandbox.Sandbox) *entry {
	s.ID = b.newID()
	s.Name = cmp.Or(s.Name, "sandbox-"+strconv.Itoa(len(b.sandboxes)+1)+"-"+s.ID[:4])
	if s.Created.IsZero() {
		s.Created = b.now()
	}
	e := &entry{Sandbox: backend.Sandbox{Sandbox: s, ContainerName: s.Name, Inspected: true}, exited: make(chan struct{})}
	b.sandboxes[s.ID] = e
	if s.HasAllowlist || s.Labels[backend.LabelKeys] != "" {
		b.networks[s.Labels[sandbox.LabelID]] = true
	}
	return e
}

// Start implements backend.Backend.
func (b *Backend) Start(ctx context.Context, id string) error {
	return b.with(ctx, Start, id, func(e *entry) error {
		if e.Running() {
			return nil
		}
		e.State, e.Started, e.ExitCode, e.exited = sandbox.StateRunning, b.now(), 0, make(chan struct{})
		var log strings.Builder
		code, takes := e.play(&log)
		e.log += log.String()
		timesOut := e.Timeout > 0 && takes >= e.Timeout
		if timesOut {
			code, takes = sandbox.ExitTimedOut, e.Timeout
		}
		if takes == 0 {
			b.exit(e, code)
			return nil
		}
		thisRun := e.exited
		time.AfterFunc(takes, func() {
			b.mutex.Lock()
			defer b.mutex.Unlock()
			if e.exited == thisRun && e.Running() {
				e.TimedOut = timesOut
				b.exit(e, code)
			}
		})
		return nil
	})
}

// play runs the setup, which takes no time, and then the command.
func (e *entry) play(log io.Writer) (exitCode int, takes time.Duration) {
	if !e.SetUp {
		code, _ := Run(strings.Fields(e.spec.Setup), e.Env, nil, log)
		e.SetUp = code == 0
	}
	if e.TimedOut, e.SetupFailed = false, !e.SetUp; e.SetupFailed {
		return sandbox.ExitSetupFailed, 0
	}
	return Run(slices.Concat(e.spec.Entrypoint, e.spec.Command), e.Env, nil, log)
}

func (b *Backend) exit(e *entry, code int) {
	if !e.Running() {
		return
	}
	e.State, e.ExitCode, e.Finished, e.Execs = sandbox.StateExited, code, b.now(), 0
	close(e.exited)
	if e.AutoRemove {
		b.remove(e)
	}
}

// Wait implements backend.Backend.
func (b *Backend) Wait(ctx context.Context, id string) (int, error) {
	var waitedFor *entry
	var exited chan struct{}
	err := b.with(ctx, "", id, func(e *entry) error {
		if waitedFor = e; e.Running() {
			exited = e.exited
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if exited != nil {
		select {
		case <-exited:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return waitedFor.ExitCode, nil
}

// Exec implements backend.Backend.
func (b *Backend) Exec(ctx context.Context, id string, exec backend.Exec) (int, error) {
	var env []string
	err := b.with(ctx, "", id, func(e *entry) error {
		if e.State != sandbox.StateRunning {
			return sandbox.ErrNotRunning
		}
		env = slices.Concat(e.Env, exec.Env)
		e.Execs++
		return nil
	})
	if err != nil {
		return 0, err
	}
	code, takes := Run(exec.Command, env, exec.Stdin, cmp.Or(exec.Stdout, io.Discard))
	if err := parallel.Sleep(ctx, takes); err != nil {
		return 0, err
	}
	_ = b.with(ctx, "", id, func(e *entry) error {
		e.Execs = max(e.Execs-1, 0)
		return nil
	})
	return code, nil
}

// EndExec implements backend.Backend. It does not tell one command from another.
func (b *Backend) EndExec(ctx context.Context, id, _, _ string) error {
	return ignoreGone(b.with(ctx, "", id, func(e *entry) error {
		e.Execs = max(e.Execs-1, 0)
		return nil
	}))
}
