package images

import (
	"context"
	"fmt"
	"slices"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/build/checkout"
)

// Checkout is a directory on this machine that contains a project's files.
type Checkout struct {
	Dir string
	// Version is the version that its files name. It is empty if they name none, or if the directory is gone.
	Version string
	// Err is set if its files cannot be read.
	Err error
}

// Checkouts reads the checkouts of a project. An image stays while another checkout names its version.
type Checkouts interface {
	// Own is the checkout that the project was read from.
	Own() Checkout
	// Worktrees are the other worktrees of its git repository.
	Worktrees() []Checkout
	// Read reads a directory in which the project's images were built or run.
	Read(dir string) Checkout
}

// RecordCheckout records on the engine that the project's own checkout uses its images, so that
// other checkouts do not remove them. Build does this by itself.
func RecordCheckout(ctx context.Context, api client.APIClient, project Project) error {
	if !project.namedByOwnCheckout() {
		return nil
	}
	index, err := marks.Read(ctx, engine.Marks(api), marks.Filter{Project: project.Name, Kind: marks.Checkout})
	if err != nil {
		return err
	}
	return project.recordCheckout(ctx, api, index.Project())
}

// namedByOwnCheckout reports whether the project's version comes from its files. A version from a flag
// or an environment variable is not recorded, because a later command could not find it in the checkout.
func (p Project) namedByOwnCheckout() bool {
	return p.Checkouts != nil && p.Checkouts.Own().Version == p.Version
}

func (p Project) recordCheckout(ctx context.Context, api client.APIClient, existing marks.Set) error {
	if !p.namedByOwnCheckout() {
		return nil
	}
	return checkout.Record(ctx, api, p.Name, p.Checkouts.Own().Dir, p.Version, existing)
}

// otherCheckouts reads the git worktrees, and the directories that are recorded in marks.
// If a directory cannot be read, its version is taken from its newest mark.
func (p Project) otherCheckouts(projectMarks marks.Set) []Checkout {
	var all []Checkout
	if p.Checkouts != nil {
		all = p.Checkouts.Worktrees()
	}
	for _, m := range slices.Backward(checkout.OnThisMachine(projectMarks)) {
		dir, recorded := m.Fields[marks.Path], m.Fields[marks.Version]
		if p.Checkouts == nil {
			if checkout.ObsoleteReason(m, m.Created) == "" {
				all = append(all, Checkout{Dir: dir, Version: recorded})
			}
			continue
		}
		if dir == p.Checkouts.Own().Dir {
			continue
		}
		i := slices.IndexFunc(all, func(c Checkout) bool { return c.Dir == dir })
		if i < 0 {
			all = append(all, p.Checkouts.Read(dir))
			i = len(all) - 1
		}
		if all[i].Err != nil && all[i].Version == "" {
			all[i].Version = recorded
		}
	}
	return all
}

// namedByCheckouts compares the image's tags and not its stamp, because a checkout's next run asks for a tag.
func namedByCheckouts(f facts, checkouts []Checkout) naming {
	var tags []string
	for _, ref := range f.tags {
		tags = append(tags, tagOf(ref))
	}
	var dirs []string
	var unreadableReason string
	for _, c := range checkouts {
		namesIt := c.Version != "" && slices.Contains(tags, Tag(c.Version))
		switch {
		case namesIt && c.Err == nil:
			dirs = append(dirs, c.Dir)
		case namesIt:
			unreadableReason = fmt.Sprintf("the checkout at %s last named it, and cannot be read now: %s",
				c.Dir, text.ErrorOnOneLine(c.Err))
		case c.Err != nil && c.Version == "":
			unreadableReason = fmt.Sprintf("the checkout at %s may name it, and cannot be read: %s",
				c.Dir, text.ErrorOnOneLine(c.Err))
		}
	}
	switch len(dirs) {
	case 0:
		return naming{reason: unreadableReason, uncertain: unreadableReason != ""}
	case 1:
		return naming{reason: "it is the current version of the checkout at " + dirs[0]}
	}
	return naming{reason: "it is the current version of the checkouts at " + text.ShortList(dirs)}
}
