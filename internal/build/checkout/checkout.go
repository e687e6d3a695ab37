// Package checkout records on the engine which directories use a project's images. A build in one
// of them, by any user, can then find out which versions the others still need.
package checkout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

// OnThisMachine returns the checkout marks that were written on this machine. Only their directories can be read.
func OnThisMachine(all marks.Set) marks.Set {
	return slices.DeleteFunc(all.Of(marks.Checkout), func(m marks.Mark) bool {
		return m.Fields[marks.Machine] != owner.Machine()
	})
}

// Record writes a checkout's mark in place of its earlier ones. It does nothing if existing already has that mark.
func Record(ctx context.Context, api client.APIClient, project, dir, version string, existing marks.Set) error {
	own := slices.DeleteFunc(OnThisMachine(existing), func(m marks.Mark) bool { return m.Fields[marks.Path] != dir })
	if len(own) == 1 && own[0].Fields[marks.Version] == version {
		return nil
	}
	mark := marks.Mark{Kind: marks.Checkout, Project: project, Fields: map[marks.Field]string{
		marks.Path: dir, marks.Machine: owner.Machine(), marks.Version: version,
	}}
	_, err := marks.Put(ctx, engine.Marks(api), mark, own)
	return err
}

// forgetOthersAfter is the age at which another machine's mark is removed, because CI machines never come back.
// A machine that is still in use writes its mark again at its next build or run.
const forgetOthersAfter = 30 * units.Day

// ObsoleteReason says why a checkout's mark can be removed. It returns "" if the mark is still needed or is of another kind.
func ObsoleteReason(m marks.Mark, now time.Time) string {
	if m.Kind != marks.Checkout || m.Unknown {
		return ""
	}
	if m.Fields[marks.Machine] != owner.Machine() {
		if now.Sub(m.Created) > forgetOthersAfter {
			return "it records a checkout on another machine, and was written " + units.Ago(m.Created, now)
		}
		return ""
	}
	if _, err := os.Stat(m.Fields[marks.Path]); errors.Is(err, fs.ErrNotExist) {
		return "its checkout, " + m.Fields[marks.Path] + ", is gone"
	}
	return ""
}
