package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

// StopIfOverDiskLimit measures a sandbox that has just been read with its marks. If it is running and over its disk
// limit, it is kept and then stopped, or paused if a stop would remove it. The result is empty unless that was done.
func (r Remover) StopIfOverDiskLimit(ctx context.Context, s backend.Sandbox) (reason string, _ error) {
	if s.State != sandbox.StateRunning || !s.NeedsMeasuring() {
		return "", nil
	}
	meter, canMeasure := r.Backend.(backend.DiskMeter)
	if !canMeasure {
		return "", failure.New(errors.ErrUnsupported, "a sandbox's disk space cannot be measured here")
	}
	// If a part is not known, the rest may still be too much.
	size, err := meter.MeasureDisk(ctx, s.ID)
	if size <= s.DiskLimit().AllowedBytes() {
		return "", err
	}

	// The stop ends an attached run, which must not interrupt the rest.
	ctx = context.WithoutCancel(ctx)
	// The mark comes first, because the run that sees the sandbox stop would otherwise remove it.
	earlier := slices.DeleteFunc(s.Marks.Of(marks.Keep), func(m marks.Mark) bool { return m.Fields[marks.Disk] == "" })
	keep, err := marks.Put(ctx, r.Backend, keepOverDiskLimit(s, size), earlier)
	if keep.ID == "" {
		return "", r.pauseInstead(ctx, s, keep.Fields[marks.Reason], err)
	}
	if _, err := r.saveAndStop(ctx, s); errors.Is(err, sandbox.ErrUnsavedWork) {
		return "", r.pauseInstead(ctx, s, keep.Fields[marks.Reason], err)
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", keep.Fields[marks.Reason], err)
	}
	// It has gone on writing until it stopped, and the next start must allow for that.
	if final, _ := meter.MeasureDisk(ctx, s.ID); final > size {
		keep, err = marks.Put(ctx, r.Backend, keepOverDiskLimit(s, final), marks.Set{keep})
	}
	return keep.Fields[marks.Reason], err
}

func keepOverDiskLimit(s backend.Sandbox, size int64) marks.Mark {
	mark := s.NewMark(marks.Keep)
	mark.Fields[marks.Disk] = strconv.FormatInt(size, 10)
	mark.Fields[marks.Reason] = fmt.Sprintf("it used %s, which is over its disk limit of %s",
		units.Memory(size), units.Memory(s.DiskLimit().Bytes))
	return mark
}

// pauseInstead is for a sandbox that a stop could harm: one that could not be marked, as on a full disk, or whose work could not be saved.
func (r Remover) pauseInstead(ctx context.Context, s backend.Sandbox, reason string, cause error) error {
	if err := r.Backend.Pause(ctx, s.ID); err != nil {
		return fmt.Errorf("%s, but it could be neither kept nor paused: %w", reason, errors.Join(cause, err))
	}
	return fmt.Errorf(`%s. It is only paused, until "docker unpause %s", because it could not be kept whole: %w`, reason, s.Name, cause)
}
