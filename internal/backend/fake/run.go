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
	exitKilled     = 137
)

// Create implements backend.Backend.
func (b *Backend) Create(ctx context.Context, spec backend.Spec) (created backend.Created, err error) {
	err = b.do(ctx, Create, func() error {
		for _, other := range b.sandboxes {
			if other.Name == spec.Name {
				return fmt.Errorf("the name %q is already in use", spec.Name)
			}
		}
		e := b.add(sandbox.Sandbox{
			Name: spec.Name, Labels: maps.Clone(spec.Labels), Image: spec.Image.Reference, ImageID: spec.Image.ID,
			State: sandbox.StateCreated, Limits: spec.Limits, HasAllowlist: spec.Allowlist != nil, StopTimeout: 10 * time.Second,
		})
		e.spec, e.Terminal = spec, spec.Streams.Terminal
		e.SetEnv(spec.Env)
		for _, path := range spec.AnonymousVolumes {
			name := b.newID()
			b.volumes[name], e.AnonymousVolumes = true, append(e.AnonymousVolumes, name)
			e.Mounts = append(e.Mounts, sandbox.Mount{Type: sandbox.MountVolume, Source: name, Destination: path})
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
	if s.HasAllowlist {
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
		code, takes := Run(slices.Concat(e.spec.Entrypoint, e.spec.Command), e.Env, nil, &log)
		e.log += log.String()
		if takes == 0 {
			b.exit(e, code)
			return nil
		}
		thisRun := e.exited
		time.AfterFunc(takes, func() {
			b.mutex.Lock()
			defer b.mutex.Unlock()
			if e.exited == thisRun {
				b.exit(e, code)
			}
		})
		return nil
	})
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
