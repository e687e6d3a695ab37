package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

// errLacksBase matches the error of a repository that does not have the commits which some work builds on.
var errLacksBase = errors.New("the repository lacks the commits that the work builds on")

// feedPack gives git the capture's objects as its input.
func (c *capture) feedPack(ctx context.Context, to git.Repository, args ...string) error {
	open, has := c.files[packFile]
	if !has {
		return errGarbled
	}
	pack, err := open()
	if err != nil {
		return err
	}
	defer pack.Close()
	return to.Stream(ctx, pack, io.Discard, args...)
}

// checkAlone checks each object, but not that the objects which it names exist. That is all that can be done without
// the repository that the work started from.
func (c *capture) checkAlone(ctx context.Context) error {
	quarantine, err := git.NewTemporary("", c.Tips[0].Commit)
	if err != nil {
		return err
	}
	defer quarantine.Remove()
	return c.loadChecked(ctx, quarantine)
}

// loadChecked puts the objects into a temporary repository, and checks each of them and the tips.
func (c *capture) loadChecked(ctx context.Context, quarantine git.Temporary) error {
	if err := c.feedPack(ctx, quarantine.Repository, "index-pack", "--stdin", "--fsck-objects"); err != nil {
		return fmt.Errorf("its objects did not pass git's checks: %w", err)
	}
	kinds, err := quarantine.Feed(ctx, strings.Join(c.commits(), "\n")+"\n", "cat-file", "--batch-check=%(objecttype)")
	if err == nil && slices.ContainsFunc(git.Lines(kinds), func(kind string) bool { return kind != "commit" }) {
		return errors.New("its objects lack a commit that it named")
	}
	return err
}

// quarantine returns a temporary repository that has the work, checked and complete, on top of the objects in
// commonDir, which may be empty. The caller must remove it.
func (c *capture) quarantine(ctx context.Context, commonDir string) (_ git.Temporary, err error) {
	quarantine, err := git.NewTemporary(commonDir, c.Tips[0].Commit)
	if err != nil {
		return quarantine, err
	}
	defer func() {
		if err != nil {
			quarantine.Remove()
		}
	}()
	if err := c.loadChecked(ctx, quarantine); err != nil {
		return quarantine, err
	}
	complete := func(excluding ...string) error {
		args := append([]string{"rev-list", "--objects", "--quiet", "--stdin", "--not", "--alternate-refs"}, excluding...)
		_, err := quarantine.Feed(ctx, strings.Join(c.commits(), "\n")+"\n", args...)
		return err
	}
	// The commit that the sandbox was given may be on no branch, and its history is as complete as it was then.
	if err = complete(); err != nil && c.source == commonDir && commonDir != "" {
		err = complete(c.Base)
	}
	if err != nil && ctx.Err() == nil {
		err = c.lacksBase(commonDir)
	}
	return quarantine, err
}

func (c *capture) lacksBase(commonDir string) error {
	advice := "Run the command in a clone that has it"
	if c.Remote != "" {
		advice = "Run the command in an up-to-date clone of " + c.Remote
	}
	return failure.New(errLacksBase, "%s does not have the commit that it started from (%.12s). %s", shownDir(commonDir), c.Base, advice)
}

// runsOutside matches the files that decide what is built or run outside a sandbox.
var runsOutside = lazy.Regexp(`(?i)(^|/)(` +
	`harness\.ya?ml|([^/]*\.)?(docker|container)file([.-][^/]*)?|(docker-)?compose([.-][^/]*)?\.ya?ml|docker-bake\.[^/]*|` +
	`\.?devcontainer\.json|\.gitlab-ci\.ya?ml|\.travis\.yml|\.drone\.yml|\.woodpecker\.ya?ml|jenkinsfile[^/]*|` +
	`(azure|bitbucket)-pipelines\.ya?ml|cloudbuild\.ya?ml|` +
	`(\.(github|gitea|forgejo)/(workflows|actions)|\.(ci|circleci|buildkite|woodpecker|devcontainer)|\.gitlab/ci)/.*` +
	`)$`)

// findFilesToReview goes by the checked objects, and not by what the sandbox has said.
func (c *capture) findFilesToReview(ctx context.Context, quarantine git.Temporary, dockerfiles []string) ([]string, error) {
	base, err := c.baseIn(ctx, quarantine)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, commit := range c.commits() {
		changed, err := quarantine.Output(ctx, "diff-tree", "-r", "-z", "--name-only", base, commit)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(git.Fields(changed), func(name string) bool {
			return !runsOutside().MatchString(name) && !slices.Contains(dockerfiles, name)
		})...)
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// baseIn returns what the work is compared with: its base, or else the empty tree.
func (c *capture) baseIn(ctx context.Context, quarantine git.Temporary) (string, error) {
	if c.Base != "" && !slices.Contains(c.commits(), c.Base) && quarantine.Succeeds(ctx, "cat-file", "-e", c.Base) {
		return c.Base, nil
	}
	return quarantine.Output(ctx, "hash-object", "-t", "tree", "--stdin")
}
