package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/probe"
	"github.com/docker-harness/docker-harness/prune"
)

const (
	// While a sandbox waits for space, the disk is measured at the first interval, and pruned again at the second.
	spacePollInterval  = 2 * time.Second
	spacePruneInterval = 30 * time.Second
)

// errSpaceUnknown matches the error of a disk that cannot be measured.
var errSpaceUnknown = errors.New("the free space is not known")

// spaceRequest is what a command is about to write to the engine's disk for.
type spaceRequest struct {
	// images are the references of those that it will use, which therefore must stay.
	images []string
	wait   bool
}

func (c *Client) measureDisk(ctx context.Context, images []string) (probe.Disk, error) {
	host, err := docker.EngineHost(ctx, c.backend)
	if err != nil {
		return probe.Disk{}, err
	}
	api, _ := c.dockerAPI()
	disk, err := probe.MeasureDisk(ctx, api, host, c.Project(), slices.Concat(images, c.project.ProbeImages()))
	return disk, failure.WithKind(errSpaceUnknown, err)
}

// checkFloor returns nil once disk.min-free is free. Below that, it first frees what a budget may.
func (c *Client) checkFloor(ctx context.Context, request spaceRequest) error {
	floor := c.budget().MinFreeBytes
	if floor == nil {
		return nil
	}
	var lastPrune time.Time
	var shortfalls []string
	for waiting := false; ; waiting = true {
		disk, err := c.measureDisk(ctx, request.images)
		if err == nil && disk.Available() < *floor && time.Since(lastPrune) >= spacePruneInterval {
			var items []prune.Item
			if items, err = c.meetBudget(ctx, request.images); err == nil {
				lastPrune, shortfalls = time.Now(), prune.Shortfalls(items)
				disk, err = c.measureDisk(ctx, request.images)
			}
		}
		if err != nil || disk.Available() >= *floor {
			return err
		}
		lack := fmt.Sprintf("only %s of disk space is free, and disk.min-free is %s.", units.Memory(disk.Available()), units.Memory(*floor))
		switch {
		case !request.wait:
			return failure.New(ErrDiskLow, "%s", strings.Join(append([]string{lack}, shortfalls...), "\n"))
		case !waiting:
			c.notify(Notice{Level: Info, Text: "Waiting for disk space; " + lack, Advice: strings.Join(shortfalls, " ")})
		}
		if err := parallel.Sleep(ctx, spacePollInterval); err != nil {
			return err
		}
	}
}

// requireSpace enforces disk.min-free, or else warns if the disk is low. A disk that cannot be measured stops nothing.
func (c *Client) requireSpace(ctx context.Context, request spaceRequest) error {
	if c.project.Disk.MinFreeBytes == nil {
		c.warnOfLowDisk(ctx, request.images)
		return nil
	}
	err := c.checkFloor(ctx, request)
	if errors.Is(err, errSpaceUnknown) && ctx.Err() == nil {
		c.warn(fmt.Errorf("disk.min-free cannot be checked: %w", err))
		return nil
	}
	return err
}

func (c *Client) warnOfLowDisk(ctx context.Context, images []string) {
	if c.notifier.receive == nil {
		return
	}
	host, err := docker.EngineHost(ctx, c.backend)
	if err != nil {
		return
	}
	api, _ := c.dockerAPI()
	takesAContainer := probe.LocalDisk(api, host) == nil
	if takesAContainer && probe.RecentlyChecked(api) {
		return
	}
	disk, err := c.measureDisk(ctx, images)
	if err == nil && disk.Low() {
		c.warnedOfLowDisk.Do(func() {
			c.notify(Notice{
				Level: Warning, Text: "the disk is low: only " + disk.String() + ".",
				Advice: `"docker harness df --all" shows what fills it. With disk.min-free in harness.yaml, space is freed first.`,
			})
		})
	} else if takesAContainer {
		probe.NoteChecked(api)
	}
}

// meetBudget prunes only if the project's budget is exceeded, and reports each thing that it removes.
func (c *Client) meetBudget(ctx context.Context, spareImages []string) ([]prune.Item, error) {
	options := c.pruneOptions(PruneOptions{})
	if !options.Budget.IsSet() {
		return nil, nil
	}
	options.OnlyForBudget, options.SpareImages = true, spareImages
	options.ProbeImages = slices.Concat(spareImages, options.ProbeImages)
	plan, err := prune.NewPlanOn(ctx, c.backend, options)
	if err != nil {
		return nil, err
	}
	items := plan.Apply(ctx)
	c.reportRemovals(items)
	return items, context.Cause(ctx)
}

// reportRemovals says what a prune that nobody asked for has done.
func (c *Client) reportRemovals(items []prune.Item) {
	done := slices.DeleteFunc(slices.Clone(items), func(item prune.Item) bool { return item.Action == prune.Keep })
	for _, item := range done {
		c.notifyf(Info, "%s %s: %s", item.Action, item.Name, item.Reason)
	}
	if len(done) > 0 {
		c.notifyf(Info, "%s", prune.Summary(done))
	}
}
