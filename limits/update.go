package limits

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// updater changes the limits of existing sandboxes.
type updater struct {
	place    place
	defaults Defaults
	force    bool
	// asOwn records a disk limit as the sandbox's own, and not as the project's.
	asOwn bool
	// measurers say whether a disk limit will be enforced.
	measurers backend.Measurers
	// beforeUpdate, if it is set, runs just before the update is sent.
	beforeUpdate func() error
}

func (u updater) update(ctx context.Context, s subject, want Caps) Outcome {
	outcome := Outcome{ID: s.ID, Name: s.Name, Err: s.Unreadable}
	if outcome.Err != nil {
		return outcome
	}
	outcome.Before, outcome.After = capsOf(s), capsOf(s)
	var diskErr error
	if bytes, asked := want[Disk]; asked {
		diskErr = u.setDisk(ctx, s, &outcome, bytes)
	}
	unenforced := u.defaults.CheckEnforced(want)
	want = withoutDisk(want)
	maps.DeleteFunc(want, func(r Resource, _ int64) bool { return slices.Contains(u.defaults.Unenforced, r) })
	// If the memory limit is unsafe now, the other limits are still applied.
	refusal := u.checkMemoryUse(ctx, s, outcome.Before[Memory], want[Memory])
	if refusal != nil {
		delete(want, Memory)
	}
	var err error
	if len(want) > 0 {
		err = u.resize(ctx, s, &outcome, want)
	}
	outcome.Err = errors.Join(diskErr, unenforced, refusal, err)
	return outcome
}

func (u updater) resize(ctx context.Context, s subject, outcome *Outcome, want Caps) error {
	if u.beforeUpdate != nil {
		if err := u.beforeUpdate(); err != nil {
			return err
		}
	}
	after, notes, err := u.place.resize(ctx, s, want, u.defaults.Engine)
	if disk := outcome.After[Disk]; after != nil && disk != 0 {
		after[Disk] = disk
	}
	outcome.After, outcome.Notes = after, append(outcome.Notes, notes...)
	return err
}

// forceHint names the commands, because "watch" and the dashboard show it too, and they have no -f.
const forceHint = `"limits set" and "limits apply" set it anyway with -f`

// checkMemoryUse refuses a memory limit below current use. Cgroup v2 would accept it and then kill the workload.
func (u updater) checkMemoryUse(ctx context.Context, s subject, old, want int64) error {
	if u.force && u.place.canForce() || want == 0 || !s.Running() || old != 0 && want >= old {
		return nil
	}
	used, err := u.place.memoryInUse(ctx, s.ID)
	switch {
	case err != nil && !u.force:
		return fmt.Errorf("the memory limit was not set, because memory use cannot be read (%s): %w", forceHint, err)
	case used > want && !u.place.canForce():
		return fmt.Errorf("it uses %s, and a node does not lower a memory limit below that, even with -f", units.Memory(used))
	case used > want:
		return fmt.Errorf("it uses %s, so a memory limit of %s could kill it (%s)",
			units.Memory(used), units.Memory(want), forceHint)
	}
	return nil
}
