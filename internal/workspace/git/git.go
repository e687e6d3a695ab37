// Package git runs the user's own git on this machine. It never runs in a repository that came from a sandbox.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// ErrNoRepository matches the error of a directory that is not in a repository.
var ErrNoRepository = errors.New("it is not in a git repository")

// Repository is a place to run git in.
type Repository struct {
	Dir string
	// Env is added to the environment.
	Env []string
}

// With returns the same repository with more environment variables.
func (r Repository) With(env ...string) Repository {
	r.Env = slices.Concat(r.Env, env)
	return r
}

// Isolated returns the same repository without the settings of the user and the system, so that no filter of theirs runs.
func (r Repository) Isolated() Repository {
	return r.With("HOME="+os.DevNull, "XDG_CONFIG_HOME="+os.DevNull, "GIT_CONFIG_GLOBAL="+os.DevNull,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=0", "GIT_CONFIG_PARAMETERS=")
}

// Offline returns the same repository, in which a partial clone does not ask its remote for an object that it lacks.
func (r Repository) Offline() Repository { return r.With("GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=") }

var settings = []string{
	// A sandbox that had the repository mounted may have set these.
	"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false",
	// Left alone, git maps whole packs and reads whole files, and its memory grows with the repository.
	"-c", "core.packedGitWindowSize=4m", "-c", "core.packedGitLimit=16m",
	"-c", "core.deltaBaseCacheLimit=16m", "-c", "core.bigFileThreshold=8m",
	"-c", "core.fsync=committed,reference", "-c", "core.splitIndex=false",
}

// pointsElsewhere matches the variables that git sets for a hook, which would lead to another repository.
var pointsElsewhere = lazy.Regexp(
	`^GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|NAMESPACE|PREFIX|\w+_PATHSPECS)=`)

// Command prepares a git command.
func (r Repository) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"--no-pager", "-C", r.Dir}, settings, args)...)
	cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), pointsElsewhere().MatchString),
		[]string{"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_TERMINAL_PROMPT=0"}, r.Env)
	return cmd
}

// Stream runs git with the given input and output, either of which may be nil. Its error has git's own message.
func (r Repository) Stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr strings.Builder
	cmd := r.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	switch err := cmd.Run(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return failure.New(exec.ErrNotFound, "git is not installed on this machine")
	default:
		return fmt.Errorf("git %s: %.500s", args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
}

// Feed runs git with the given input, and returns its output without the last line break.
func (r Repository) Feed(ctx context.Context, stdin string, args ...string) (string, error) {
	var stdout strings.Builder
	err := r.Stream(ctx, strings.NewReader(stdin), &stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// Output is Feed without input.
func (r Repository) Output(ctx context.Context, args ...string) (string, error) {
	return r.Feed(ctx, "", args...)
}

// Succeeds is for the commands that answer a question with their exit code.
func (r Repository) Succeeds(ctx context.Context, args ...string) bool {
	return r.Stream(ctx, nil, nil, args...) == nil
}

// Fields splits output in which each item ends with a NUL.
func Fields(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

// Lines splits output into its lines.
func Lines(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == '\n' })
}

// Worktree is a checkout on this machine.
type Worktree struct {
	// Repository.Dir is the checkout's top directory.
	Repository

	// GitDir has this worktree's HEAD and index. CommonDir has the objects and branches, which all worktrees share.
	GitDir, CommonDir string
}

// Find returns the worktree that a directory is in.
func Find(ctx context.Context, dir string) (Worktree, error) {
	out, err := Repository{Dir: dir}.Output(ctx, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return Worktree{}, failure.New(ErrNoRepository, "%s is not in a git repository", dir)
	}
	if err != nil {
		return Worktree{}, err
	}
	paths := Lines(out)
	if len(paths) != 3 {
		return Worktree{}, fmt.Errorf("the path of the repository around %q has a line break", dir)
	}
	// git gives this one relative to the directory that it ran in, with the links in that resolved.
	if !filepath.IsAbs(paths[2]) {
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return Worktree{}, err
		}
		paths[2] = filepath.Join(resolved, paths[2])
	}
	return Worktree{Repository{Dir: filepath.Clean(paths[0])}, filepath.Clean(paths[1]), filepath.Clean(paths[2])}, nil
}

// FindAt is Find for a directory that has to be the top of a worktree itself, such as that of a submodule.
func FindAt(ctx context.Context, top string) (Worktree, bool) {
	if _, err := os.Lstat(filepath.Join(top, ".git")); err != nil {
		return Worktree{}, false
	}
	found, err := Find(ctx, top)
	return found, err == nil
}
