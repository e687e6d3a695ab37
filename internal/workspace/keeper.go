package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Keeper reads, fetches and saves the work of sandboxes.
type Keeper struct {
	Backend backend.Backend
	Store   Store
	// Dir is the directory that the command was run in, whose repository may have fetched work. It may be empty.
	Dir string
	// Dockerfiles are the project's, as paths in its repository. A fetch points out changes to them.
	Dockerfiles []string
	// DiskVanishes is set in a CI job or a pod, where neither a branch nor the state directory keeps work for long.
	DiskVanishes bool
}

// NewKeeper returns the keeper for this process's user and environment.
func NewKeeper(b backend.Backend, dir string) Keeper {
	return Keeper{Backend: b, Store: DefaultStore(), Dir: dir, DiskVanishes: inJob(b)}
}

func inJob(b backend.Backend) bool {
	variables := []string{"CI", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD", "JENKINS_URL"}
	if _, isCluster := b.(backend.Cluster); isCluster {
		// Every pod has this, and so a CronJob that prunes does.
		variables = append(variables, "KUBERNETES_SERVICE_HOST")
	}
	return slices.ContainsFunc(variables, func(name string) bool {
		return !slices.Contains([]string{"", "0", "false", "no"}, strings.ToLower(os.Getenv(name)))
	}) && !strings.EqualFold(os.Getenv("CI"), "false")
}

// Look describes a sandbox's work, and changes nothing. Work that cannot be read is returned with its Problem.
func (k Keeper) Look(ctx context.Context, s backend.Sandbox) []sandbox.Work {
	work, _ := k.Foresee(ctx, s, sandbox.SaveUnsaved)
	return work
}

// Foresee is Look that also says why Save would fail, as far as that can be known without trying.
func (k Keeper) Foresee(ctx context.Context, s backend.Sandbox, rule sandbox.UnsavedRule) ([]sandbox.Work, error) {
	found, err := k.Find(ctx, s)
	var r reading
	if err == nil {
		r, err = k.read(ctx, s, found, onlyDescription)
	}
	if errors.Is(err, sandbox.ErrGone) {
		return nil, nil
	}
	if err != nil {
		work := unreadable(s, found, err)
		return []sandbox.Work{work}, NotSaved(s, found, err)
	}
	defer r.close()
	unsaved := k.sortOut(ctx, s, r.captures)
	for _, c := range unsaved {
		if c.source != "" {
			c.Repository = shownDir(c.source)
		}
	}
	return workOf(r.captures), k.obstacle(s, unsaved, rule)
}

// sortOut marks the work that is outside the sandbox already, and returns the rest.
func (k Keeper) sortOut(ctx context.Context, s backend.Sandbox, captures []*capture) (unsaved []*capture) {
	// In a CI job, a branch counts only if someone asked for it, which takes the mark away, or if it has been pushed.
	refs := anyRef
	if k.DiskVanishes && s.WorkAtRisk != "" {
		refs = remoteRef
	}
	for _, c := range captures {
		switch {
		case c.isIn(ctx, c.source, refs):
		case c.isIn(ctx, c.commonDirOf(ctx, k.Dir), refs):
		case c.pushed && c.Problem == "":
			c.State = sandbox.WorkFetched
		default:
			unsaved = append(unsaved, c)
		}
	}
	return unsaved
}

// obstacle says why unsaved work is not to be saved by a removal.
func (k Keeper) obstacle(s backend.Sandbox, unsaved []*capture, rule sandbox.UnsavedRule) error {
	if len(unsaved) == 0 {
		return nil
	}
	if i := slices.IndexFunc(unsaved, func(c *capture) bool { return c.Problem != "" }); i >= 0 {
		return cannotSave(s, unsaved[i].Work)
	}
	contents, name := unsaved[0].Contents(), shellescape.Quote(s.Name)
	if len(unsaved) > 1 {
		contents += ", and more elsewhere"
	}
	switch {
	case rule == sandbox.KeepUnsaved:
		return fmt.Errorf(`it has unsaved work (%s), and sandboxes.unsaved is keep; "work fetch %s" fetches it, and %s`,
			contents, name, toDiscard(s))
	case k.DiskVanishes:
		return WouldVanish(s, contents)
	}
	return nil
}

// Save makes sure that all of a sandbox's work is outside it and on disk, and returns where it is.
// If it fails, the sandbox must stay. The error then gives the reason and the way out.
func (k Keeper) Save(ctx context.Context, s backend.Sandbox, found backend.Repositories, rule sandbox.UnsavedRule) ([]sandbox.Work, error) {
	r, err := k.read(ctx, s, found, withObjects)
	if err != nil {
		return nil, NotSaved(s, found, err)
	}
	defer r.close()
	unsaved := k.sortOut(ctx, s, r.captures)
	if err := k.obstacle(s, unsaved, rule); err != nil {
		return nil, err
	}
	for _, c := range r.captures {
		// This work is safe already, but the user expects its last state on its branch.
		if c.State == sandbox.WorkFetched && c.source != "" && (c.Repository == "" || c.isBehindItsBranch(ctx)) {
			_ = c.fetchTo(ctx, c.source, k.Dockerfiles)
		}
	}
	for _, c := range unsaved {
		if err := k.saveOne(ctx, c); err != nil {
			c.Problem = text.ErrorOnOneLine(err)
			return nil, cannotSave(s, c.Work)
		}
	}
	return workOf(r.captures), nil
}

// goesWithAWorktree matches the git directory of a submodule in a linked worktree, which git deletes with the worktree.
var goesWithAWorktree = lazy.Regexp(`[/\\]worktrees[/\\][^/\\]+[/\\]modules[/\\]`)

func (k Keeper) saveOne(ctx context.Context, c *capture) error {
	if c.source != "" && c.fetchTo(ctx, c.source, k.Dockerfiles) == nil {
		if !goesWithAWorktree().MatchString(c.source) {
			return nil
		}
		spare := *c
		return k.Store.put(&spare)
	}
	if err := c.checkAlone(ctx); err != nil {
		return err
	}
	return k.Store.put(c)
}
