package clone

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

// Mount is the user's own checkout, as a sandbox sees it.
type Mount struct {
	// Source is the directory on this machine.
	Source string
	// Binds are in the syntax of docker run -v.
	Binds []string
	// WorkingDir is set if git works only at another path than the one that was asked for.
	WorkingDir string
	// Env gives git in the sandbox the user's name, and lets it work in a checkout that has another owner.
	Env []string
}

// NewMount mounts the repository that a directory is in, or the directory itself if it is in none.
func NewMount(ctx context.Context, dir, destination string) (Mount, error) {
	source, err := git.Find(ctx, dir)
	if errors.Is(err, git.ErrNoRepository) {
		return Mount{Source: dir, Binds: []string{dir + ":" + destination}}, nil
	}
	if err != nil {
		return Mount{}, err
	}
	settings, err := readSettings(ctx, source)
	if err != nil {
		return Mount{}, err
	}
	m := Mount{Source: source.Dir, Binds: []string{source.Dir + ":" + destination}}
	var parameters []string
	for _, setting := range [][2]string{{"safe.directory", "*"}, {"user.name", settings.name}, {"user.email", settings.email}} {
		if setting[1] != "" {
			parameters = append(parameters, "'"+strings.ReplaceAll(setting[0]+"="+setting[1], "'", `'\''`)+"'")
		}
	}
	m.Env = []string{"GIT_CONFIG_PARAMETERS=" + strings.Join(parameters, " ")}

	// In a linked worktree or a submodule, .git is a file that names a directory outside the checkout.
	dotGit := filepath.Join(source.Dir, ".git")
	content, err := os.ReadFile(dotGit)
	if err != nil {
		return m, nil //nolint:nilerr // It is a directory.
	}
	gitDir := strings.TrimSpace(strings.TrimPrefix(string(content), "gitdir:"))
	if !path.IsAbs(gitDir) {
		gitDir = path.Join(destination, gitDir)
	}
	if source.GitDir == source.CommonDir {
		// A submodule and its git directory name each other by relative paths, so both go where they are on this machine.
		m.Binds, m.WorkingDir = append(m.Binds, source.GitDir+":"+source.GitDir, source.Dir+":"+source.Dir), source.Dir
		return m.withoutDuplicates(), nil
	}
	commonDir := path.Join(gitDir, relative(source.GitDir, source.CommonDir))
	m.Binds = append(m.Binds,
		source.CommonDir+":"+commonDir,
		// git takes a worktree that it cannot see for deleted, and "git worktree prune" would remove its records.
		filepath.Dir(source.GitDir)+":"+path.Dir(gitDir)+":ro",
		source.GitDir+":"+gitDir,
		dotGit+":"+path.Join(gitDir, relative(source.GitDir, dotGit))+":ro",
	)
	return m.withoutDuplicates(), nil
}

func relative(from, to string) string {
	found, _ := filepath.Rel(from, to)
	return filepath.ToSlash(found)
}

// withoutDuplicates leaves out a mount of the checkout, or of its .git, at the place where it already is.
func (m Mount) withoutDuplicates() Mount {
	_, destination, _ := strings.Cut(strings.TrimPrefix(m.Binds[0], m.Source), ":")
	binds := m.Binds[:1:1]
	for _, bind := range m.Binds[1:] {
		if !strings.HasSuffix(bind, ":"+destination) && !strings.HasSuffix(bind, ":"+destination+"/.git:ro") {
			binds = append(binds, bind)
		}
	}
	m.Binds = binds
	return m
}
