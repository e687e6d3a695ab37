package workspace

import (
	"context"
	"os"
	"path/filepath"

	"github.com/docker-harness/docker-harness/internal/workspace/git"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Fetched is work that a removal has put on branches. The history remembers it.
type Fetched struct {
	sandbox.Work

	commonDir string
	// commit is where its first branch is now.
	commit string
}

// FindFetched reports false if the work's branch is no longer there.
func FindFetched(ctx context.Context, work sandbox.Work) (Fetched, bool) {
	if work.State != sandbox.WorkFetched || work.Repository == "" || len(work.Branches()) == 0 {
		return Fetched{}, false
	}
	f := Fetched{Work: work, commonDir: filepath.Join(work.Repository, ".git")}
	if _, err := os.Stat(f.commonDir); err != nil {
		f.commonDir = work.Repository
	}
	var err error
	f.commit, err = git.Repository{Dir: f.commonDir}.Output(ctx, "rev-parse", "--quiet", "--verify", "refs/heads/"+work.Branches()[0])
	return f, err == nil && git.ObjectID().MatchString(f.commit)
}

// Show is Keeper.Show for the work as it is on its branch now.
func (f Fetched) Show(ctx context.Context, diff Diff) error {
	objects, err := git.NewTemporary(f.commonDir, f.commit)
	if err != nil {
		return err
	}
	defer objects.Remove()
	c := capture{Work: f.Work, Tips: []tip{{Commit: f.commit}}}
	return c.showFrom(ctx, objects, diff)
}
