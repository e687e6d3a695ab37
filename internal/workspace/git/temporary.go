package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// ObjectID matches the full ID of an object, in a repository that uses SHA-1 or SHA-256.
var ObjectID = lazy.Regexp(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// BaseConfig is the start of the configuration of a repository in which IDs are as long as the example.
func BaseConfig(exampleID string) string {
	if len(exampleID) > 40 {
		return "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	}
	return "[core]\n\trepositoryformatversion = 0\n"
}

// Temporary is an empty repository that can read the objects of another one, and never changes that one.
// It follows none of the user's settings, so no filter or hook runs in it.
type Temporary struct {
	Repository

	// Objects is the directory of its own objects.
	Objects string
}

// NewTemporary makes a repository that reads the objects in commonDir, which may be empty. The caller must remove it.
func NewTemporary(commonDir, exampleID string) (_ Temporary, err error) {
	dir, err := os.MkdirTemp("", TemporaryPrefix)
	if err != nil {
		return Temporary{}, err
	}
	gitDir, worktree := filepath.Join(dir, "git"), filepath.Join(dir, "files")
	t := Temporary{
		Objects:    filepath.Join(gitDir, "objects"),
		Repository: Repository{Dir: worktree}.Isolated().With("GIT_DIR="+gitDir, "GIT_WORK_TREE="+worktree),
	}
	defer func() {
		if err != nil {
			t.Remove()
		}
	}()
	files := map[string]string{"HEAD": "ref: refs/heads/none\n", "config": BaseConfig(exampleID)}
	if commonDir != "" {
		files["objects/info/alternates"] = filepath.ToSlash(filepath.Join(commonDir, "objects")) + "\n"
		switch shallow, err := os.ReadFile(filepath.Join(commonDir, "shallow")); {
		case err == nil:
			files["shallow"] = string(shallow)
		case !errors.Is(err, fs.ErrNotExist):
			return t, err
		}
	}
	for _, name := range []string{"files", "git/refs", "git/objects/info", "git/objects/pack"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return t, err
		}
	}
	for name, content := range files {
		if err := os.WriteFile(t.Path(name), []byte(content), 0o600); err != nil {
			return t, err
		}
	}
	return t, nil
}

// Path returns the path of a file in its git directory.
func (t Temporary) Path(name string) string { return filepath.Join(filepath.Dir(t.Objects), name) }

// Remove deletes it.
func (t Temporary) Remove() { _ = os.RemoveAll(filepath.Dir(t.Dir)) }

// TemporaryPrefix starts the name of each directory that the plugin makes for git in the temporary directory.
const TemporaryPrefix = "docker-harness-git-"

// SweepTemporary removes the directories that killed commands have left. Even a run that waits for memory needs none so long.
func SweepTemporary() {
	left, _ := fs.Glob(os.DirFS(os.TempDir()), TemporaryPrefix+"*")
	for _, name := range left {
		dir := filepath.Join(os.TempDir(), name)
		if info, err := os.Lstat(dir); err == nil && time.Since(info.ModTime()) > 7*24*time.Hour {
			_ = os.RemoveAll(dir)
		}
	}
}
