package storage

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// These tests run the real scripts with this machine's sh, on temporary directories only.

const awkwardName = "$(touch x); '\"* \n-rf"

func runScript(t *testing.T, script string, stdin io.Reader, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "/bin/sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = t.TempDir(), []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}, stdin
	out, err := cmd.Output()
	return string(out), err
}

// tempFiles creates files in a new directory, and returns its real path.
func tempFiles(t *testing.T, names ...string) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	assert.NilError(t, err)
	for _, name := range names {
		assert.NilError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		assert.NilError(t, os.WriteFile(filepath.Join(root, name), []byte("data"), 0o644))
	}
	return root
}

// scanDirectory lists a directory with listScript. Its subdirectory "work" is the workspace, and "scratch" is like /tmp.
func scanDirectory(t *testing.T, root string) *Scan {
	listing, err := runScript(t, listScript, nil, root)
	assert.NilError(t, err)
	known := places{exact: map[string]Category{root + "/scratch": Scratch, root + "/work": Workspace}}
	scan := &Scan{tree: newTree(known)}
	assert.NilError(t, readListing(strings.NewReader(listing), func(p string, f file, _ int64) {
		assert.Assert(t, within(p, root), p)
		f.own = true
		scan.tree.add(p, f)
	}))
	return scan
}

// planScratch plans to remove all that is in the subdirectory "scratch".
func planScratch(t *testing.T, root string) *Plan {
	return (&judge{scan: scanDirectory(t, root), rules: Rules{Categories: []Category{Scratch}}}).plan()
}

func namesIn(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	assert.NilError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestTheRemovalScriptRemovesAnyNameAndFollowsNoLink(t *testing.T) {
	names := []string{"precious/file", "scratch/-rf", "scratch/swapped/file", "scratch/" + awkwardName + "/" + awkwardName}
	for i := range 2 * maxWordsPerCall {
		names = append(names, fmt.Sprint("scratch/many/", i))
	}
	root := tempFiles(t, names...)
	assert.NilError(t, os.Symlink(root+"/precious", root+"/scratch/link"))
	plan := planScratch(t, root)

	assert.NilError(t, os.RemoveAll(root+"/scratch/swapped"))
	assert.NilError(t, os.Symlink(root+"/precious", root+"/scratch/swapped"))
	_, err := runScript(t, removalScript, plan.script())
	assert.Check(t, err != nil, "rmdir cannot remove the link that replaced a directory")
	assert.DeepEqual(t, namesIn(t, root+"/scratch"), []string{"swapped"})
	assert.DeepEqual(t, namesIn(t, root+"/precious"), []string{"file"})
}

func TestARemovalScriptThatIsCutShortRemovesNothing(t *testing.T) {
	root := tempFiles(t, "scratch/a")
	script := planScratch(t, root).script()
	script.Truncate(script.Len() - len("}\n"))
	_, err := runScript(t, removalScript, script)
	assert.Check(t, err != nil)
	assert.DeepEqual(t, namesIn(t, root+"/scratch"), []string{"a"})
}

func TestScriptsResolveLinks(t *testing.T) {
	root := tempFiles(t, "real dir/file")
	assert.NilError(t, os.Symlink("real dir", root+"/link-dir"))
	assert.NilError(t, os.Symlink("real dir/file", root+"/link-file"))

	out, err := runScript(t, resolveScript, nil, root+"/link-dir", root+"/missing")
	assert.NilError(t, err)
	printed := strings.Split(out, "\x00")
	assert.DeepEqual(t, printed[:2], []string{root + "/real dir", ""})
	assert.Check(t, is.Contains(printed[2:], "/proc"))

	out, err = runScript(t, placesScript, nil, "state:"+root+"/link-*", "trash:"+root+"/missing")
	assert.NilError(t, err)
	assert.Equal(t, out, "state:"+root+"/real dir\x00state:"+root+"/real dir/file\x00")
}

func TestOpenScriptFindsAnOpenFile(t *testing.T) {
	opened, err := os.Open(tempFiles(t, "a") + "/a")
	assert.NilError(t, err)
	defer opened.Close()
	var stat syscall.Stat_t
	assert.NilError(t, syscall.Fstat(int(opened.Fd()), &stat))

	out, err := runScript(t, openScript, nil, strconv.Itoa(os.Getpid()))
	assert.NilError(t, err)
	used := inUse{inodes: map[uint64]bool{}}
	assert.NilError(t, used.add(out))
	assert.Check(t, used.inodes[stat.Ino])
}

func TestOpenScriptFindsAWorkingDirectoryOfAnyName(t *testing.T) {
	name := awkwardName + "\ndenied 1\n"
	dir := tempFiles(t, name+"/a") + "/" + name
	t.Chdir(dir)
	pid := strconv.Itoa(os.Getpid())
	out, err := runScript(t, openScript, nil, pid)
	assert.NilError(t, err)
	used := inUse{inodes: map[uint64]bool{}}
	assert.NilError(t, used.add(out))
	assert.Check(t, slices.Equal(used.workdirs, []processDir{{pid, dir}}), "%q", used.workdirs)
}

func TestLinksScriptReadsAnyNameWithEitherFind(t *testing.T) {
	root := tempFiles(t, "dir/file")
	want := []link{{root + "/" + awkwardName, "../" + awkwardName + "\n"}, {root + "/dir/up", root}}
	for _, l := range want {
		assert.NilError(t, os.Symlink(l.target, l.path))
	}
	const withoutPrintf = `find() { case $* in *-printf*) return 1 ;; esac; command find "$@"; }; `
	for _, script := range []string{linksScript, withoutPrintf + linksScript} {
		out, err := runScript(t, script, nil, root, root+"/missing")
		assert.NilError(t, err)
		links, err := parseLinks(out)
		assert.NilError(t, err)
		slices.SortFunc(links, func(a, b link) int { return strings.Compare(a.path, b.path) })
		assert.Check(t, slices.Equal(links, want), "%q", links)
	}
	_, err := runScript(t, "find() { return 137; }; "+linksScript, nil, root)
	assert.Check(t, is.ErrorContains(err, "exit status 1"), "a search that was killed must not pass for a complete one")
}
