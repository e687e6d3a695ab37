package limits

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

// recordedLimits reads the latest limits mark. On a sandbox, a zero means that the user removed that limit.
func recordedLimits(set marks.Set) Caps {
	caps := Caps{}
	mark, _ := set.Latest(marks.Limits)
	for _, r := range Resources() {
		value, err := strconv.ParseInt(mark.Fields[marks.Field(r)], 10, 64)
		if err == nil && value >= 0 {
			caps[r] = value
		}
	}
	return caps
}

// ownLimits returns the limits that were set for this sandbox in particular.
func ownLimits(s subject) Caps {
	own := ownCgroupLimits(s)
	if disk := s.DiskLimit(); disk.Own {
		own[Disk] = disk.Bytes
	}
	return own
}

// ownCgroupLimits come from its latest limits mark or, if it has none, from the flags that "run" was given.
func ownCgroupLimits(s subject) Caps {
	_, marked := s.Marks.Latest(marks.Limits)
	if marked || !s.Inspected {
		return recordedLimits(s.Marks)
	}
	caps := withoutDisk(OfLimits(s.Limits))
	maps.DeleteFunc(caps, func(r Resource, _ int64) bool { return !slices.Contains(s.OwnLimits(), string(r)) })
	return caps
}

// recordOwnLimits records the own limits that the sandbox had when it was read, together with the added ones.
func recordOwnLimits(ctx context.Context, store marks.Store, s subject, added Caps) error {
	added = withoutDisk(added)
	current, err := marks.Read(ctx, store, marks.Filter{Project: s.Project(), Sandbox: s.ID})
	if err != nil {
		return err
	}
	if len(added) == 0 && len(s.Marks.Of(marks.Limits)) == 0 {
		return store.RemoveMarks(ctx, current[s.ID].Of(marks.Limits)...)
	}
	own := ownCgroupLimits(s)
	maps.Copy(own, added)
	return replaceMark(ctx, store, s.NewMark(marks.Limits), current[s.ID], own)
}

// replaceMark writes the limits in a new mark, and removes the limits marks in old.
// A project without limits needs no mark. A sandbox keeps even an empty one, because it overrides the flags of "run".
func replaceMark(ctx context.Context, store marks.Store, mark marks.Mark, old marks.Set, caps Caps) error {
	if len(caps) == 0 && mark.Sandbox == "" {
		return store.RemoveMarks(ctx, old.Of(marks.Limits)...)
	}
	mark.Fields = map[marks.Field]string{}
	for r, value := range caps {
		mark.Fields[marks.Field(r)] = strconv.FormatInt(value, 10)
	}
	_, err := marks.Put(ctx, store, mark, old.Of(marks.Limits))
	return err
}
