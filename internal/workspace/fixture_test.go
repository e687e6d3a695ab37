package workspace

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/workspace/clone"
	"github.com/docker-harness/docker-harness/sandbox"
)

// TestMain keeps this machine's git settings and variables out of the tests.
func TestMain(m *testing.M) {
	path := os.Getenv("PATH")
	os.Clearenv()
	for name, value := range map[string]string{
		"PATH": path, "GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_CONFIG_PARAMETERS": "'user.name=Test' 'user.email=test@example.com' 'init.defaultBranch=main' 'protocol.file.allow=always'",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// place is a directory on this machine.
type place struct {
	*testing.T

	dir string
}

// sh runs a script there, which has to succeed, and returns what it printed.
func (p place) sh(script string) string {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), "sh", "-ec", `commit() { echo "$1" >"$1"; git add -A; git commit -qm "$1"; }; `+script)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = p.dir, &stderr
	out, err := cmd.Output()
	assert.NilError(p, err, "%s\n%s", script, stderr.String())
	return strings.TrimSpace(string(out))
}

// prints checks the words that a script prints.
func (p place) prints(script, want string) {
	p.Helper()
	assert.Check(p, is.Equal(strings.Join(strings.Fields(p.sh(script)), " "), want), script)
}

func (p place) at(name string) place { return place{p.T, filepath.Join(p.dir, name)} }

// desk is a user's repository, with a back end whose sandboxes have their files in directories beside it.
type desk struct {
	place
	Keeper

	fake          *fake.Backend
	imageLacksGit bool
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	home, err := filepath.EvalSymlinks(t.TempDir())
	assert.NilError(t, err)
	d := &desk{place: place{t, home}.at("shop"), fake: fake.New()}
	place{t, home}.sh("git init -q shop; cd shop; commit first; echo '*.log' >.gitignore; commit second")
	d.Keeper = Keeper{Backend: d.fake, Store: Store{Dir: filepath.Join(home, "state")}, Dir: d.dir}
	return d
}

const branches = "git for-each-ref --format='%(refname:short)' refs/heads/harness"

// box is a sandbox, as the place where its files are.
type box struct {
	place

	desk *desk
	id   string
	// notes are those of the packing of its checkout.
	notes string
}

func (d *desk) start(name string, labels map[string]string) box {
	d.Helper()
	labels[sandbox.LabelProject], labels[backend.LabelImageID] = "shop", "image"
	created, err := d.fake.Create(d.Context(), backend.Spec{Name: name, Labels: labels, Image: backend.Image{ID: "image"}})
	assert.NilError(d, err)
	assert.NilError(d, d.fake.Start(d.Context(), created.Sandbox.ID))
	return box{desk: d, id: created.Sandbox.ID}
}

// cloneFrom starts a sandbox with its own checkout of the repository in a place.
func (d *desk) cloneFrom(source place, name string, options clone.Options) box {
	d.Helper()
	packed, err := clone.Pack(d.Context(), source.dir, options)
	assert.NilError(d, err)
	defer packed.Close()
	parent, err := os.MkdirTemp(filepath.Dir(d.dir), "box")
	assert.NilError(d, err)
	dir := filepath.Join(parent, "workspace")
	checkout := packed.At(dir)
	var archive bytes.Buffer
	recipient := backend.Recipient{Name: name, UID: os.Getuid(), GID: os.Getgid(), LacksGit: d.imageLacksGit}
	assert.NilError(d, checkout.Archive(d.Context(), &archive, recipient))
	unpack := exec.CommandContext(d.Context(), "tar", "-x", "-C", parent)
	unpack.Stdin = &archive
	out, err := unpack.CombinedOutput()
	assert.NilError(d, err, string(out))
	if !d.imageLacksGit {
		out, err = exec.CommandContext(d.Context(), "sh", append([]string{"-c", checkout.Script, "sh"}, checkout.Args...)...).CombinedOutput()
		assert.NilError(d, err, string(out))
	}

	b := d.start(name, map[string]string{backend.LabelCheckout: dir, backend.LabelOrigin: packed.Origin.Label()})
	b.place, b.notes = place{d.T, dir}, strings.Join(packed.Notes, "\n")
	return b
}

func (d *desk) clone(name string) box { return d.cloneFrom(d.place, name, clone.Options{}) }

// own starts a sandbox in which a script makes repositories with the given git directories.
func (d *desk) own(name, script string, gitDirs ...string) box {
	d.Helper()
	b := d.start(name, map[string]string{})
	b.place = d.at("../" + name)
	assert.NilError(d, os.Mkdir(b.dir, 0o755))
	b.sh(script)
	for _, gitDir := range gitDirs {
		d.fake.AddRepository(name, filepath.Join(b.dir, gitDir))
	}
	return b
}

func (b box) sandbox() backend.Sandbox {
	b.Helper()
	s, err := b.desk.fake.Inspect(b.Context(), backend.Sandbox{Sandbox: sandbox.Sandbox{ID: b.id}}, backend.InspectOptions{})
	assert.NilError(b, err)
	return s
}

func (b box) trySave(rule sandbox.UnsavedRule) ([]sandbox.Work, error) {
	b.Helper()
	found, err := b.desk.Find(b.Context(), b.sandbox())
	assert.NilError(b, err)
	return b.desk.Save(b.Context(), b.sandbox(), found, rule)
}

func (b box) save() []sandbox.Work {
	b.Helper()
	work, err := b.trySave(sandbox.SaveUnsaved)
	assert.NilError(b, err)
	return work
}

// fetch fetches the work of a sandbox that has some in one repository.
func (b box) fetch() sandbox.Work {
	b.Helper()
	work, err := b.desk.Fetch(b.Context(), b.sandbox())
	assert.NilError(b, err)
	assert.Assert(b, is.Len(work, 1))
	assert.Equal(b, work[0].Problem, "")
	return work[0]
}

func (d *desk) saved() []Saved {
	d.Helper()
	all, err := d.Store.List()
	assert.NilError(d, err)
	return all
}
