package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/project"
)

const razzouVersion3 = `{"harnessVersion": "3"}`

func TestReadCheckout(t *testing.T) {
	for name, test := range map[string]struct {
		files files
		want  string
	}{
		"harness.yaml":               {files{"harness.yaml": "version: 1.10"}, "1.10"},
		"harness.yml":                {files{"harness.yml": "version: 2"}, "2"},
		"merged version":             {files{"harness.yaml": "<<: {version: 2}"}, "2"},
		"mistakes in other keys":     {files{"harness.yaml": "future: x\nlimits: 4g\nversion: 2"}, "2"},
		"razzou-harness":             {files{razzouFile: razzouVersion3}, "3"},
		"version with no value":      {files{"harness.yaml": "version:", razzouFile: razzouVersion3}, "3"},
		"harness.yaml is read first": {files{"harness.yaml": "version: 2", razzouFile: "{"}, "2"},
		"no version":                 {files{"harness.yaml": "project: shop"}, ""},
		"no files":                   {files{}, ""},
	} {
		dir := writeFiles(t, test.files)
		assert.Check(t, is.Equal(config.ReadCheckout(dir), config.Checkout{Dir: dir, Version: test.want}), name)
	}
}

func TestACheckoutThatNoLongerExistsHasNoVersionAndNoError(t *testing.T) {
	root := writeFiles(t, files{"harness.yaml": "version: 1", "now-a-file": ""})
	for _, name := range []string{"deleted", "now-a-file"} {
		dir := filepath.Join(root, name)
		assert.Check(t, is.Equal(config.ReadCheckout(dir), config.Checkout{Dir: dir}))
	}
}

// Without an error, a checkout that cannot be read would seem to use no version, and its images would be deleted.
func TestACheckoutThatCannotBeReadHasAnError(t *testing.T) {
	for want, all := range map[string]files{
		"harness.yaml:2: ":           {"harness.yaml": "version: 1\n<<<<<<< HEAD\nproject: a\n"},
		"the key is already set":     {"harness.yaml": "version: 1\nversion: 2"},
		"expected a single value":    {"harness.yml": "version: [1]"},
		"has a comma":                {"harness.yaml": "version: 1,2"},
		"expected keys with values":  {"harness.yaml": "text"},
		"harness.yaml: the file is ": {"harness.yaml": strings.Repeat("#", 1<<20+1)},
		"harness.yaml: read ":        {"harness.yaml/a-directory": ""},
		"unexpected end of JSON":     {razzouFile: "{"},
	} {
		checkout := config.ReadCheckout(writeFiles(t, all))
		assert.Check(t, is.ErrorContains(checkout.Err, want))
		assert.Check(t, is.Equal(checkout.Version, ""), want)
	}
}

func TestOwnCheckoutHasOnlyAVersionThatItsFilesSet(t *testing.T) {
	for name, test := range map[string]struct {
		files          files
		override, want string
	}{
		"harness.yaml":   {files{"harness.yaml": "version: 1"}, "", "1"},
		"overridden":     {files{"harness.yaml": "version: 1"}, "2", "1"},
		"razzou-harness": {files{razzouFile: razzouVersion3}, "", "3"},
		"only a flag":    {files{}, "2", ""},
		"default":        {files{}, "", ""},
	} {
		root := writeFiles(t, test.files)
		c := mustLoad(t, project.Options{Dir: root, ImageVersion: test.override})
		assert.Check(t, is.Equal(c.OwnCheckout(), config.Checkout{Dir: root, Version: test.want}), name)
	}
}

// withWorktrees adds the files by which git links worktrees to the repository in gitDir.
func withWorktrees(all files, gitDir string, names ...string) files {
	up := strings.Repeat("../", strings.Count(gitDir, "/")+3)
	for _, name := range names {
		all[name+"/.git"] = "gitdir: ../" + gitDir + "/worktrees/" + name + "\n"
		all[gitDir+"/worktrees/"+name+"/commondir"] = "../..\n"
		all[gitDir+"/worktrees/"+name+"/gitdir"] = up + name + "/.git\n"
	}
	return all
}

// otherVersions opens the project in dir, and returns the version of each other worktree by its path below root.
func otherVersions(t *testing.T, root, dir string) map[string]string {
	t.Helper()
	versions := map[string]string{}
	for _, checkout := range mustLoad(t, project.Options{Dir: filepath.Join(root, dir)}).OtherWorktrees() {
		path, err := filepath.Rel(root, checkout.Dir)
		assert.NilError(t, err)
		versions[filepath.ToSlash(path)] = checkout.Version
		if checkout.Err != nil {
			versions[filepath.ToSlash(path)] += "unreadable"
		}
	}
	return versions
}

func TestOtherWorktrees(t *testing.T) {
	root := writeFiles(t, withWorktrees(files{
		"main/api/harness.yaml":    "version: 1",
		"fix/api/harness.yaml":     "version: 2",
		"plain/api/harness.yaml":   "",
		"broken/api/harness.yaml":  "version: [",
		"main/.git/worktrees/junk": "",
	}, "main/.git", "fix", "plain", "broken", "deleted"))
	assert.NilError(t, os.RemoveAll(filepath.Join(root, "deleted")))

	want := map[string]string{"fix/api": "2", "plain/api": "dev", "broken/api": "unreadable", "deleted/api": ""}
	assert.Check(t, is.DeepEqual(otherVersions(t, root, "main/api"), want))

	delete(want, "fix/api")
	want["main/api"] = "1"
	assert.Check(t, is.DeepEqual(otherVersions(t, root, "fix/api"), want))
}

func TestABareRepositoryIsNotAWorktree(t *testing.T) {
	root := writeFiles(t, withWorktrees(files{"b/harness.yaml": "version: 2"}, "shop.git", "a", "b"))
	assert.DeepEqual(t, otherVersions(t, root, "a"), map[string]string{"b": "2"})
}

func TestAProjectOutsideGitHasNoOtherWorktrees(t *testing.T) {
	assert.Check(t, is.Len(mustLoadYAML(t, "version: 1").OtherWorktrees(), 0))
}

func TestACheckoutHasTheSameDirectoryThroughASymbolicLink(t *testing.T) {
	root := writeFiles(t, withWorktrees(files{"main/harness.yaml": "version: 1"}, "main/.git", "fix"))
	main, link := filepath.Join(root, "main"), filepath.Join(root, "link")
	assert.NilError(t, os.Symlink(main, link))
	assert.Check(t, is.Equal(mustLoad(t, project.Options{Dir: link}).OwnCheckout().Dir, main))
	assert.Check(t, is.DeepEqual(otherVersions(t, root, "link"), map[string]string{"fix": "dev"}))
}
