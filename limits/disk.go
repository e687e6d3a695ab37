package limits

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

// Enforcer is what keeps a sandbox within its disk limit.
type Enforcer string

// The enforcers.
const (
	// ByQuota means that the engine refuses the writes that would go over the limit.
	ByQuota Enforcer = "quota"
	// ByRun means that a process which is attached to the sandbox measures it, and stops it if it is over the limit.
	ByRun Enforcer = "run"
	// ByWatch means that "docker harness watch" does that.
	ByWatch Enforcer = "watch"
	// ByNothing means that the sandbox can go over its limit.
	ByNothing Enforcer = "nothing"
)

// DiskEnforcement says how a sandbox's disk limit is enforced.
type DiskEnforcement struct {
	// By is empty if the sandbox has no disk limit.
	By Enforcer
	// QuotaBytes is the engine's limit on the writable layer alone, which never changes. It is zero if there is none.
	QuotaBytes int64
	// AllowedBytes is the size above which measuring stops the sandbox. It is above the limit while the sandbox is kept
	// for having been over it, so that the sandbox can be started and cleaned up.
	AllowedBytes int64
}

func diskEnforcementOf(s backend.Sandbox, measurers backend.Measurers) DiskEnforcement {
	limit := s.DiskLimit()
	enforcement := DiskEnforcement{QuotaBytes: limit.QuotaBytes, AllowedBytes: limit.AllowedBytes()}
	switch {
	case limit.Bytes == 0:
	case !s.NeedsMeasuring():
		enforcement.By = ByQuota
	case measurers.IsWatched(s):
		enforcement.By = ByWatch
	case measurers.IsAttended(s):
		enforcement.By = ByRun
	default:
		enforcement.By = ByNothing
	}
	return enforcement
}

// capsOf returns all the limits of a sandbox that has been inspected.
func capsOf(s subject) Caps {
	limits := s.Limits
	limits.DiskBytes = s.DiskLimit().Bytes
	return OfLimits(limits)
}

// withoutDisk returns a copy that has only the limits which the engine can change.
func withoutDisk(caps Caps) Caps {
	rest := maps.Clone(caps)
	delete(rest, Disk)
	return rest
}

// measurersFor makes a request only if a disk limit is about to be set.
func measurersFor(ctx context.Context, store marks.Store, caps Caps, host backend.Host) (backend.Measurers, error) {
	if caps[Disk] == 0 {
		return nil, nil
	}
	return backend.ReadMeasurers(ctx, store, host.Now())
}

// addDiskMarks completes sandboxes that were read with only their other limits' marks.
func addDiskMarks(ctx context.Context, store marks.Store, project string, sandboxes []subject) error {
	index, err := marks.Read(ctx, store, marks.Filter{Project: project, Kind: marks.DiskLimit})
	for i, s := range sandboxes {
		sandboxes[i].Marks = slices.Concat(s.Marks, index[s.ID])
	}
	return err
}

// setDisk records a sandbox's disk limit, and notes where that will not have the effect that one would expect.
func (u updater) setDisk(ctx context.Context, s subject, outcome *Outcome, bytes int64) error {
	old := s.DiskLimit()
	mark := s.NewMark(marks.DiskLimit)
	if mark.Fields[marks.Disk] = strconv.FormatInt(bytes, 10); u.asOwn {
		mark.Fields[marks.If] = marks.IfOwn
	}
	// Earlier releases keep a sandbox that has this mark, so none is written where there is no limit to lift.
	nothingToLift := bytes == 0 && old.Bytes == 0 && (!u.asOwn || u.defaults.Caps[Disk] == 0)
	if !nothingToLift && (bytes != old.Bytes || u.asOwn != old.Own) {
		if _, err := marks.Put(ctx, u.place, mark, s.Marks.Of(marks.DiskLimit)); err != nil {
			return err
		}
	}
	s.Marks = marks.Set{mark}
	outcome.After = capsOf(s)
	if old.QuotaBytes > 0 && (bytes == 0 || bytes > old.QuotaBytes) {
		outcome.Notes = append(outcome.Notes, fmt.Sprintf(
			"the engine cannot change a quota, so its writable layer stays limited to %s", Disk.Format(old.QuotaBytes)))
	}
	if s.Running() && u.measurers.Miss(s.Sandbox) {
		outcome.Notes = append(outcome.Notes, `nothing enforces this disk limit yet: that takes an attached run, or "docker harness watch"`)
	}
	return nil
}
