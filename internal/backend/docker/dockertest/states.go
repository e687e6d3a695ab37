package dockertest

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// The exit codes of a process that SIGKILL or SIGTERM ended.
const (
	exitKilled     = 137
	exitTerminated = 143
)

// OnStart sets a function that plays the main process of every container that ContainerStart starts. It runs
// before ContainerStart returns, and usually calls Log and Exit. Without it, a container runs until it is stopped.
func (e *Engine) OnStart(play func(id string)) {
	defer e.lock()()
	e.onStart = play
}

// Exit makes a running container exit with a code. A container with AutoRemove is then removed.
func (e *Engine) Exit(ref string, code int) {
	defer e.lock()()
	e.exit(must(e.findContainer(ref)), code)
}

func (c *containerRecord) setState(state container.ContainerState) {
	c.State.Status = state
	c.State.Paused = state == container.StatePaused
	c.State.Restarting = state == container.StateRestarting
	c.State.Dead = state == container.StateDead
	c.State.Running = state == container.StateRunning || c.State.Paused || c.State.Restarting
	c.State.Pid = 0
	if c.State.Running {
		c.State.Pid = 1000
	}
}

func (e *Engine) exit(c *containerRecord, code int) {
	if !c.State.Running {
		return
	}
	for _, id := range slices.Clone(c.ExecIDs) {
		e.endExec(e.execs[id], exitKilled)
	}
	c.setState(container.StateExited)
	c.State.ExitCode, c.State.FinishedAt = code, formatTime(time.Now())
	c.exits++
	for _, endpoint := range c.NetworkSettings.Networks {
		endpoint.IPAddress, endpoint.IPPrefixLen = netip.Addr{}, 0
	}
	e.emitContainer(c, events.ActionDie, map[string]string{"exitCode": strconv.Itoa(code)})
	if c.HostConfig.AutoRemove {
		e.remove(c, true)
	}
}

func (e *Engine) remove(c *containerRecord, withVolumes bool) {
	if c.removed {
		return
	}
	c.removed = true
	e.containers = slices.DeleteFunc(e.containers, func(other *containerRecord) bool { return other == c })
	if withVolumes {
		for _, name := range c.anonymousVolumes {
			_ = e.removeVolume(name) // A volume that another container uses stays.
		}
	}
	e.emitContainer(c, events.ActionDestroy, nil)
}

// RemoveContainer removes a container in any state, as another client would. It runs no hooks.
func (e *Engine) RemoveContainer(ref string) {
	defer e.lock()()
	c := must(e.findContainer(ref))
	e.exit(c, exitKilled)
	e.remove(c, true)
}

func notRunning(c *containerRecord) error { return Conflict("container " + c.ID + " is not running") }

// ContainerStart implements client.APIClient.
func (e *Engine) ContainerStart(
	ctx context.Context, ref string, _ client.ContainerStartOptions,
) (client.ContainerStartResult, error) {
	play, err := onContainer(ctx, e, "ContainerStart", ref, func(c *containerRecord) (func(), error) {
		switch {
		case c.State.Paused:
			return nil, Conflict("cannot start a paused container, try unpause instead")
		case c.State.Running:
			return nil, nil
		case c.State.Dead || c.State.Status == container.StateRemoving:
			return nil, Conflict("container is marked for removal and cannot be started")
		}
		if err := e.assignAddresses(c); err != nil {
			return nil, err
		}
		c.setState(container.StateRunning)
		c.State.ExitCode, c.State.OOMKilled, c.State.StartedAt = 0, false, formatTime(time.Now())
		e.emitContainer(c, events.ActionStart, nil)
		if onStart, id := e.onStart, c.ID; onStart != nil {
			return func() { onStart(id) }, nil
		}
		return nil, nil
	})
	if play != nil {
		play()
	}
	return client.ContainerStartResult{}, err
}

// ContainerStop implements client.APIClient. The container exits at once, with code 143.
func (e *Engine) ContainerStop(
	ctx context.Context, ref string, _ client.ContainerStopOptions,
) (client.ContainerStopResult, error) {
	return onContainer(ctx, e, "ContainerStop", ref, func(c *containerRecord) (client.ContainerStopResult, error) {
		e.exit(c, exitTerminated)
		return client.ContainerStopResult{}, nil
	})
}

// ContainerKill implements client.APIClient. The container ignores every signal except SIGKILL and SIGTERM.
func (e *Engine) ContainerKill(
	ctx context.Context, ref string, options client.ContainerKillOptions,
) (client.ContainerKillResult, error) {
	return onContainer(ctx, e, "ContainerKill", ref, func(c *containerRecord) (none client.ContainerKillResult, _ error) {
		if !c.State.Running {
			return none, notRunning(c)
		}
		switch options.Signal {
		case "", "9", "KILL", "SIGKILL":
			e.exit(c, exitKilled)
		case "15", "TERM", "SIGTERM":
			e.exit(c, exitTerminated)
		}
		return none, nil
	})
}

// ContainerPause implements client.APIClient.
func (e *Engine) ContainerPause(
	ctx context.Context, ref string, _ client.ContainerPauseOptions,
) (client.ContainerPauseResult, error) {
	return onContainer(ctx, e, "ContainerPause", ref, func(c *containerRecord) (none client.ContainerPauseResult, _ error) {
		if !c.State.Running {
			return none, notRunning(c)
		}
		if c.State.Paused {
			return none, Conflict("container " + c.ID + " is already paused")
		}
		c.setState(container.StatePaused)
		e.emitContainer(c, events.ActionPause, nil)
		return none, nil
	})
}

// ContainerUnpause implements client.APIClient.
func (e *Engine) ContainerUnpause(
	ctx context.Context, ref string, _ client.ContainerUnpauseOptions,
) (client.ContainerUnpauseResult, error) {
	return onContainer(ctx, e, "ContainerUnpause", ref, func(c *containerRecord) (none client.ContainerUnpauseResult, _ error) {
		if !c.State.Paused {
			return none, refuse(errdefs.ErrInternal, "Container %s is not paused", c.ID)
		}
		c.setState(container.StateRunning)
		e.emitContainer(c, events.ActionUnPause, nil)
		return none, nil
	})
}

// ContainerRemove implements client.APIClient.
func (e *Engine) ContainerRemove(
	ctx context.Context, ref string, options client.ContainerRemoveOptions,
) (client.ContainerRemoveResult, error) {
	return onContainer(ctx, e, "ContainerRemove", ref, func(c *containerRecord) (none client.ContainerRemoveResult, _ error) {
		if c.State.Status == container.StateRemoving {
			return none, Conflict("removal of container " + ref + " is already in progress")
		}
		if c.State.Running && !options.Force {
			return none, refuse(errdefs.ErrConflict, "cannot remove container %q: container is %s: "+
				"stop the container before removing or force remove", c.Name, c.State.Status)
		}
		e.exit(c, exitKilled)
		e.remove(c, options.RemoveVolumes)
		return none, nil
	})
}

// ContainerWait implements client.APIClient.
func (e *Engine) ContainerWait(ctx context.Context, ref string, options client.ContainerWaitOptions) client.ContainerWaitResult {
	result, failure := make(chan container.WaitResponse, 1), make(chan error, 1)
	_, err := onContainer(ctx, e, "ContainerWait", ref, func(c *containerRecord) (struct{}, error) {
		exits, wasStopped := c.exits, !c.State.Running
		var response container.WaitResponse
		done := func() bool {
			response.StatusCode = int64(c.State.ExitCode)
			switch options.Condition {
			case container.WaitConditionRemoved:
				return c.removed
			case container.WaitConditionNextExit:
				return c.removed || c.exits > exits
			default:
				return wasStopped || c.exits > exits
			}
		}
		go func() {
			if err := e.waitUntil(ctx, done); err != nil {
				failure <- err
				return
			}
			result <- response
		}()
		return struct{}{}, nil
	})
	if err != nil {
		failure <- err
	}
	return client.ContainerWaitResult{Result: result, Error: failure}
}
