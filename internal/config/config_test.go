package config_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/project"
)

func TestProjectNameAndVersion(t *testing.T) {
	const razzou = "\ufeff" + `{"project": {"name": "Web Store"}, "harnessVersion": 1.10}`
	for name, test := range map[string]struct {
		files                    files
		dir                      string
		project, source, version string
	}{
		"no files":        {files{"harness": "a program"}, "", "myshop", "the directory's name", "dev"},
		"git repository":  {files{".git/HEAD": "", "a/b/x": ""}, "a/b", "myshop", "the git repository's name", "dev"},
		"razzou-harness":  {files{razzouFile: razzou, "a/x": ""}, "a", "webstore", razzouFile, "1.10"},
		"both files":      {files{razzouFile: razzou, "harness.yml": "version: 2"}, "", "webstore", razzouFile, "2"},
		"file above .git": {files{"harness.yml": "project: top", "a/.git/HEAD": ""}, "a", "top", "harness.yml:1", "dev"},
		"linked worktree": {
			files{"fix/.git": "gitdir: ../api/.git/worktrees/fix\n", "api/.git/worktrees/fix/commondir": "../..\n"},
			"fix", "api", "the git repository's name", "dev",
		},
		"worktree of a bare repository": {
			files{"fix/.git": "gitdir: ../api.git/worktrees/fix\n", "api.git/worktrees/fix/commondir": "../..\n"},
			"fix", "api", "the git repository's name", "dev",
		},
		"submodule": {
			files{"lib/.git": "gitdir: ../.git/modules/lib\n", ".git/modules/lib/HEAD": ""},
			"lib", "lib", "the git repository's name", "dev",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := mustLoad(t, project.Options{Dir: filepath.Join(writeFiles(t, test.files), test.dir)})
			assert.Check(t, is.Equal(c.Project, test.project))
			assert.Check(t, is.Equal(c.Source("project"), test.source))
			assert.Check(t, is.Equal(c.Version, test.version))
		})
	}
}

func TestDefaults(t *testing.T) {
	root := writeFiles(t, files{"Dockerfile": ""})
	c := mustLoad(t, project.Options{Dir: root})
	assert.Check(t, is.Equal(c.File, ""))
	assert.Check(t, is.Equal(c.Sandboxes.MinAge, time.Hour))
	assert.Check(t, is.DeepEqual(c.Images, []config.Image{
		{Name: "agent", Repository: "myshop-agent", Context: root, Dockerfile: filepath.Join(root, "Dockerfile")},
	}))

	root = writeFiles(t, files{"Dockerfile": "", "harness.yaml": "images: {}"})
	assert.Check(t, is.Len(mustLoad(t, project.Options{Dir: root}).Images, 0))
}

func TestRegistryIsPutInFrontOfDefaultRepositoriesOnly(t *testing.T) {
	root := writeFiles(t, files{"harness.yaml": "project: shop_\nimages: {agent: {}, base: {repository: own}}"})
	c := mustLoad(t, project.Options{Dir: root, Registry: " Example.org/Acme/ "})
	assert.Check(t, is.Equal(c.Images[0].Repository, "example.org/acme/shop-agent"))
	assert.Check(t, is.Equal(c.Source("images.agent.repository"), "--registry"))
	assert.Check(t, is.Equal(c.Images[1].Repository, "own"))
	assert.Check(t, is.Equal(c.Source("images.base.repository"), "harness.yaml:2"))

	_, err := load(t, project.Options{Dir: root, Registry: "https://me:hunter2@example.org"})
	assert.ErrorContains(t, err, "--registry: write the registry as HOST or HOST/PATH")
	assert.Check(t, !strings.Contains(err.Error(), "hunter2"), err)
}

func TestProjectsThatCannotBeLoaded(t *testing.T) {
	for want, test := range map[string]struct {
		files files
		dir   string
	}{
		"no such directory":                     {files{}, "absent"},
		"has both harness.yaml and harness.yml": {files{"harness.yaml": "", "harness.yml": ""}, ""},
		"cannot be turned into a project":       {files{"日本/x": ""}, "日本"},
		"config.json: unexpected end of JSON":   {files{razzouFile: "{"}, ""},
		"config.json: the file is larger":       {files{razzouFile: strings.Repeat(" ", 1<<20+1)}, ""},
		`the version "1,2" has a comma`:         {files{razzouFile: `{"harnessVersion": "1,2"}`}, ""},
	} {
		_, err := load(t, project.Options{Dir: filepath.Join(writeFiles(t, test.files), test.dir)})
		assert.Check(t, is.ErrorContains(err, want))
	}
}

func TestValidate(t *testing.T) {
	root := t.TempDir()
	assert.Check(t, project.Validate(root, []byte(everyKey)))
	assert.Check(t, is.ErrorContains(project.Validate(root, []byte("\nimage: a")), "harness.yaml:2: unknown key"))
	assert.Check(t, is.ErrorContains(project.Validate(root, make([]byte, 1<<20+1)), "would be larger than 1 MiB"))
}
