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

// Checkout is a directory on this machine that holds a project's files.
type Checkout struct {
	Dir string
	// Version is the one that its files name. It is empty if they name none, or if the directory is gone.
	Version string
	// Err is why its files cannot be read.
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

// RecordCheckout notes on the engine that the project's own checkout uses its images. Build does so too.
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

// namedByOwnCheckout is false of a version that came from a flag or a variable, which no later command can read.
func (p Project) namedByOwnCheckout() bool {
	return p.Checkouts != nil && p.Checkouts.Own().Version == p.Version
}

func (p Project) recordCheckout(ctx context.Context, api client.APIClient, existing marks.Set) error {
	if !p.namedByOwnCheckout() {
		return nil
	}
	return checkout.Record(ctx, api, p.Name, p.Checkouts.Own().Dir, p.Version, existing)
}

// otherCheckouts reads the worktrees, and the directories that have marks. For one that cannot be read, the mark gives the version.
func (p Project) otherCheckouts(projectMarks marks.Set) []Checkout {
	var all []Checkout
	if p.Checkouts != nil {
		all = p.Checkouts.Worktrees()
	}
	for _, m := range slices.Backward(checkout.OnThisMachine(projectMarks)) {
		dir, recorded := m.Fields[marks.Path], m.Fields[marks.Version]
		if p.Checkouts == nil {
			if checkout.Obsolete(m, m.Created) == "" {
				all = append(all, Checkout{Dir: dir, Version: recorded})
			}
			continue
		}
		if dir == p.Checkouts.Own().Dir {
			continue
		}
		i := slices.IndexFunc(all, func(c Checkout) bool { return c.Dir == dir })
		if i < 0 {
			i, all = len(all), append(all, p.Checkouts.Read(dir))
		}
		if all[i].Err != nil && all[i].Version == "" {
			all[i].Version = recorded
		}
	}
	return all
}

// need is why something other than a container needs an image.
type need struct {
	reason string
	// unreadable is set if it is only not known that nothing does.
	unreadable bool
}

// neededByCheckouts goes by the tag, since that is what a checkout's next run asks for.
func neededByCheckouts(f facts, checkouts []Checkout) need {
	var dirs []string
	var doubt need
	for _, c := range checkouts {
		names := c.Version != "" && slices.ContainsFunc(f.tags, func(ref string) bool {
			_, tag := SplitReference(ref)
			return tag == Tag(c.Version)
		})
		switch {
		case names && c.Err == nil:
			dirs = append(dirs, c.Dir)
		case names:
			doubt = need{fmt.Sprintf("the checkout at %s last named it, and cannot be read now: %s", c.Dir, text.Joined(c.Err)), true}
		case c.Err != nil && c.Version == "":
			doubt = need{fmt.Sprintf("the checkout at %s may name it, and cannot be read: %s", c.Dir, text.Joined(c.Err)), true}
		}
	}
	switch len(dirs) {
	case 0:
		return doubt
	case 1:
		return need{reason: "it is the current version of the checkout at " + dirs[0]}
	}
	return need{reason: "it is the current version of the checkouts at " + text.Some(dirs)}
}
