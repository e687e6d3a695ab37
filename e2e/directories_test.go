package e2e

import (
	"os"
	"path/filepath"
	"time"

	"gotest.tools/v3/assert"
)

// withoutGitSettings keeps this machine's git configuration from git, and from the plugin when it calls git.
var withoutGitSettings = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}

func (p *project) git(args ...string) {
	p.t.Helper()
	p.with(withoutGitSettings...).try("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...).exits(0)
}

// in returns the project as it is seen from another directory of the test's home, which is made if it is missing.
func (p *project) in(path ...string) *project {
	p.t.Helper()
	there := p.with(withoutGitSettings...)
	there.dir = filepath.Join(p.home, filepath.Join(path...))
	assert.Check(p.t, os.MkdirAll(there.dir, 0o755))
	return there
}

// elsewhere returns the project as it is seen by someone who only knows its name. They have none of its files, and a
// state directory of their own.
func (p *project) elsewhere() *project {
	return p.in("elsewhere").with("HARNESS_PROJECT="+p.name, "XDG_STATE_HOME="+filepath.Join(p.home, "state-elsewhere"))
}

// newRepository makes the directory a git repository, with a first commit that no other repository has.
func (p *project) newRepository() *project {
	p.t.Helper()
	p = p.with(withoutGitSettings...)
	p.git("init", "-q", "-b", "main")
	p.write("README", "This began in "+p.dir)
	p.commit(48 * time.Hour)
	return p
}

// commit commits every file, and dates the commit to some time ago.
func (p *project) commit(ago time.Duration) {
	p.t.Helper()
	date := time.Now().Add(-ago).Format(time.RFC3339)
	p.git("add", "-A")
	p.with("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date).git("commit", "-q", "--allow-empty", "-m", "work")
}

// clone clones the repository to a directory with the project's name, below another parent.
func (p *project) clone(parent string, flags ...string) *project {
	p.t.Helper()
	there := p.in(parent, p.name)
	there.git(append([]string{"clone", "-q", "file://" + p.dir, "."}, flags...)...)
	return there
}

func (p *project) worktree(name, commit string) *project {
	p.t.Helper()
	there := p.in(name)
	p.git("worktree", "add", "-q", "--detach", there.dir, commit)
	return there
}

// moved moves the directory below another parent.
func (p *project) moved(parent string) *project {
	p.t.Helper()
	assert.NilError(p.t, os.Rename(p.dir, filepath.Join(p.in(parent).dir, p.name)))
	// The clean-up after the test runs its commands in the project's first directory.
	p.t.Cleanup(func() { assert.Check(p.t, os.MkdirAll(p.dir, 0o755)) })
	return p.in(parent, p.name)
}
