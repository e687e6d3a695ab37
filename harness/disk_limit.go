package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/inspect/monitor"
	"github.com/docker-harness/docker-harness/sandbox"
)

// DiskLimitResult says what [Client.StopIfOverDiskLimit] did.
type DiskLimitResult struct {
	// Change is Unchanged, Stopped, or Paused if a stop would have removed the sandbox.
	Change Change
	// Reason names the limit and the size, and Advice says how to go on. Both are empty if nothing was changed.
	Reason, Advice string
}

// StopIfOverDiskLimit measures a running sandbox once. If it is over its disk limit, it is stopped, and kept with that
// reason until [Client.Unkeep].
func (c *Client) StopIfOverDiskLimit(ctx context.Context, name string) (DiskLimitResult, error) {
	result := DiskLimitResult{Change: Unchanged}
	s, found, err := c.find(ctx, name)
	if err != nil {
		return result, err
	}
	if result.Reason, err = c.remover(found.Host, found.rules).StopIfOverDiskLimit(ctx, s); result.Reason == "" {
		return result, err
	}
	if result.Change = Stopped; s.AutoRemove {
		result.Change, s.State = Paused, sandbox.StatePaused
	}
	result.Advice = s.DiskLimitAdvice()
	return result, err
}

// enforcementDelay spares a short command the requests of a monitor.
const enforcementDelay = 500 * time.Millisecond

// EnforceDiskLimit measures the sandbox with this full ID whenever it may have grown, as an attached "docker harness run"
// does, and calls [Client.StopIfOverDiskLimit]. It also notices a limit that is set later. It works in the background
// until the caller calls stop, which must be before [Client.Finish]. Failures go to [Options.Notify].
func (c *Client) EnforceDiskLimit(ctx context.Context, id string) (stop func()) {
	// An interrupted command may go on writing, so only stop ends the work.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var work sync.WaitGroup
	work.Go(func() {
		api, unsupported := docker.API(c.backend, "enforcing a disk limit")
		if unsupported != nil {
			if s, err := c.backend.Find(ctx, c.Project(), id); err == nil && s.NeedsMeasuring() {
				c.warn(unsupported)
			}
			return
		}
		if parallel.Sleep(ctx, enforcementDelay) != nil {
			return
		}
		failed := func(s sandbox.Sandbox, err error) {
			c.warn(fmt.Errorf("enforcing the disk limit of %s: %w", s.Name, err))
		}
		(&monitor.Monitor{
			API: api, Filters: client.Filters{}.Add("id", id), Project: c.Project(), Sandbox: id, Failed: failed,
			OverDiskLimit: func(ctx context.Context, s sandbox.Sandbox) error {
				result, err := c.StopIfOverDiskLimit(ctx, s.ID)
				// Whoever is attached to a paused sandbox would otherwise only see it hang.
				if result.Change == Paused {
					c.notify(Notice{Level: Warning, Text: s.Name + " is paused: " + result.Reason + ".", Advice: result.Advice})
				}
				return err
			},
		}).Run(ctx)
	})
	return func() {
		cancel()
		work.Wait()
	}
}

// checkDiskLimitOfNew warns about a new sandbox to which nobody is going to attach.
func (c *Client) checkDiskLimitOfNew(ctx context.Context, s backend.Sandbox, options CreateOptions) {
	if !options.Detached || s.DiskLimit().Bytes == 0 {
		return
	}
	// Only an inspection shows the volumes that the image adds.
	s, err := c.backend.Inspect(ctx, s, backend.InspectOptions{})
	if c.warn(err); err == nil {
		c.warnOfUnenforcedDiskLimits(ctx, s)
	}
}

func (c *Client) warnOfUnenforcedDiskLimits(ctx context.Context, sandboxes ...backend.Sandbox) {
	if !slices.ContainsFunc(sandboxes, backend.Sandbox.NeedsMeasuring) {
		return
	}
	host, hostErr := c.backend.Host(ctx)
	measurers, err := backend.ReadMeasurers(ctx, c.backend, host.Now())
	if err = errors.Join(hostErr, err); err != nil {
		c.warn(fmt.Errorf("it is not known whether anything enforces the disk limit: %w", err))
		return
	}
	var names []string
	problem := "the engine has no quota for it"
	for _, s := range sandboxes {
		if !measurers.Miss(s) {
			continue
		}
		if names = append(names, s.Name); s.DiskLimit().QuotaBytes > 0 {
			problem = "the engine's quota covers only the writable layer"
		}
	}
	if len(names) > 0 {
		c.notify(Notice{
			Level:  Warning,
			Text:   fmt.Sprintf("nothing enforces the disk limit of %s: %s, and no watch is running.", text.ShortList(names), problem),
			Advice: "To enforce it, run: docker harness watch",
		})
	}
}
