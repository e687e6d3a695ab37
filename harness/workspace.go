package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockercli"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/internal/workspace"
	"github.com/docker-harness/docker-harness/internal/workspace/clone"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

// CloneOptions say what a sandbox's own checkout starts from. The zero CloneOptions is HEAD as it was committed.
type CloneOptions struct {
	// Ref is a branch, a tag or a commit.
	Ref string
	// WithChanges adds the uncommitted changes to the files that git tracks.
	WithChanges bool
}

// packing packs the project's repository when that is first needed, and only once for any number of sandboxes.
type packing struct {
	once   sync.Once
	packed *clone.Package
	err    error
}

// get returns nil without an error if only harness.yaml asks for a checkout, and there is nothing to check out.
func (p *packing) get(ctx context.Context, c *Client, asked *CloneOptions) (*clone.Package, error) {
	p.once.Do(func() {
		var options clone.Options
		if asked != nil {
			options = clone.Options(*asked)
		}
		p.packed, p.err = clone.Pack(ctx, c.project.Dir, options)
		switch {
		case p.err == nil:
			c.notes(p.packed.Notes)
		case asked == nil && (errors.Is(p.err, git.ErrNoRepository) || errors.Is(p.err, clone.ErrNoCommit)):
			c.notify(Notice{
				Level: Warning, Text: fmt.Sprintf("sandboxes.workspace is clone, but %v. The sandbox gets none of your files.", p.err),
				Advice: `Commit them with git, or set "workspace: mount" in harness.yaml.`,
			})
			p.err = nil
		default:
			p.err = fmt.Errorf("the sandbox cannot get a checkout: %w", p.err)
		}
	})
	return p.packed, p.err
}

// workspacePath is where a sandbox gets the project's files.
func workspacePath(image backend.Image) string {
	if dir := path.Join("/", image.WorkingDir); dir != "/" {
		return dir
	}
	return "/workspace"
}

// addWorkspace gives a sandbox the project's files in the way that its options or harness.yaml ask for.
func (c *Client) addWorkspace(ctx context.Context, spec *backend.Spec, asked *CloneOptions, repository *packing) error {
	mode, dir := c.project.Sandboxes.Workspace, workspacePath(spec.Image)
	if asked != nil {
		mode = config.WorkspaceClone
	}
	if mode == config.WorkspaceNone {
		return nil
	}
	switch isTaken := dockercli.MountsAt(slices.Concat(spec.Binds, spec.AnonymousVolumes), dir); {
	case isTaken && asked != nil:
		return fmt.Errorf("the sandbox's own checkout goes to %s, so nothing else can be mounted there", dir)
	case mode == config.WorkspaceClone && !isTaken && dockercli.MountsAt(spec.Binds, dir+"/.git"):
		return fmt.Errorf("the sandbox's own checkout has its own .git, so nothing can be mounted at %s/.git", dir)
	case isTaken:
		c.notifyf(Note, "the mount at %s takes the place of sandboxes.workspace (%s).", dir, mode)
	case mode == config.WorkspaceMount:
		if err := c.addMount(ctx, spec, dir); err != nil {
			return err
		}
	default:
		packed, err := repository.get(ctx, c, asked)
		if packed == nil {
			return err
		}
		spec.Checkout, spec.Labels[backend.LabelOrigin] = packed.At(dir), packed.Origin.Label()
	}
	spec.WorkingDir = cmp.Or(spec.WorkingDir, dir)
	return nil
}

func (c *Client) addMount(ctx context.Context, spec *backend.Spec, dir string) error {
	if api, isDocker := c.dockerAPI(); isDocker && strings.HasPrefix(api.DaemonHost(), "ssh://") {
		return errors.New(`sandboxes.workspace is mount, but the engine is on another machine, which does not have your files. Use --clone, or set "workspace: clone"`)
	}
	mount, err := clone.NewMount(ctx, c.project.Root, dir)
	if err != nil {
		return fmt.Errorf("the checkout cannot be mounted: %w", err)
	}
	// A variable that was given for this sandbox comes later, and so counts.
	spec.Binds, spec.Env = slices.Concat(mount.Binds, spec.Binds), slices.Concat(mount.Env, spec.Env)
	spec.WorkingDir = cmp.Or(spec.WorkingDir, mount.WorkingDir)
	if writers := c.runningWriters(ctx, mount.Source); len(writers) > 0 {
		c.warnOfSharedCheckout(fmt.Sprintf("another sandbox can write to the same checkout, %s: %s.", mount.Source, text.ShortList(writers)))
	}
	return nil
}

func (c *Client) warnOfSharedCheckout(sentence string) {
	c.notify(Notice{
		Level: Warning, Text: sentence,
		Advice: "They may overwrite each other's changes. With --clone, each gets a checkout of its own.",
	})
}

// runningWriters names the running sandboxes, of any project, that can write to a directory on this machine.
func (c *Client) runningWriters(ctx context.Context, dir string) []string {
	survey, err := c.backend.List(ctx, backend.Query{Project: c.Project(), Others: true, OnlyRunning: true})
	c.warn(err)
	var names []string
	for _, s := range survey.Sandboxes {
		for _, m := range s.Mounts {
			if m.Source == dir && !m.ReadOnly && !slices.Contains(names, s.Name) {
				names = append(names, s.Name)
			}
		}
	}
	return names
}

// warnOfMissingGit says before any work is done that it will not be possible to bring that work back.
func (c *Client) warnOfMissingGit(ctx context.Context, s backend.Sandbox, spec backend.Spec) {
	if c.project.Sandboxes.Unsaved == config.UnsavedDiscard {
		return
	}
	c.notify(Notice{
		Level: Warning, Text: spec.Image.Reference + " has no git, so the sandbox's work cannot be fetched, and the sandbox will be kept.",
		Advice: "Install git in the image.",
	})
	c.warn(lifecycle.MarkUnsaved(ctx, c.backend, s, workspace.NotSaved(s, backend.Repositories{Checkout: spec.Checkout.Path}, backend.ErrNoGit)))
}
