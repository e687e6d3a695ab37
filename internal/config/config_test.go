package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/project"
)

const clean = `project: shop
version: 1.10
images:
  base: {context: images/base}
  agent:
    args: {NODE: 22}
    secrets: ["id=npm,env=NPM_TOKEN"]
    keep: 1
sandboxes:
  protect: [architect]
  keep-failed: 24h
limits: {cpus: 2, memory: 4g}
`

func loadFiles(t *testing.T, options project.Options, files map[string]string) (*project.Project, error) {
	t.Helper()
	root := filepath.Join(t.TempDir(), "My Shop!")
	for name, content := range files {
		assert.NilError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		assert.NilError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
	}
	options.Dir = filepath.Join(root, options.Dir)
	for _, name := range []string{"HARNESS_PROJECT", "HARNESS_VERSION", "HARNESS_REGISTRY"} {
		t.Setenv(name, "")
	}
	return project.Load(options)
}

func load(t *testing.T, content string) (*project.Project, error) {
	t.Helper()
	return loadFiles(t, project.Options{}, map[string]string{"harness.yaml": content})
}

func values(t *testing.T, content string) map[string]string {
	t.Helper()
	c, err := load(t, content)
	assert.NilError(t, err)
	all := map[string]string{}
	for _, s := range c.Settings() {
		all[s.Key] = s.Value
	}
	return all
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	want := values(t, clean)
	assert.Equal(t, want["version"], "1.10")
	assert.Equal(t, want["images.base.dockerfile"], "images/base/Dockerfile")
	assert.Equal(t, want["limits.memory"], "4GiB")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	assert.NilError(t, err)
	for name, content := range map[string]string{
		"crlf":      strings.ReplaceAll(clean, "\n", "\r\n"),
		"bom":       "\ufeff" + clean,
		"utf-16":    wide,
		"quotes":    strings.NewReplacer("1.10", `"1.10"`, "cpus: 2", "'cpus': '2'", "keep: 1", `keep: "1"`).Replace(clean),
		"comments":  "---\n# é\n" + strings.ReplaceAll(clean, "\n", "  # note\n") + "---\n",
		"lone item": strings.Replace(clean, "[architect]", "architect", 1),
		"backslash": strings.Replace(clean, "images/base", `images\base`, 1),
		"merge":     strings.Replace(clean, "keep: 1", "<<: [{keep: 1, args: {}}]", 1),
	} {
		assert.Check(t, is.DeepEqual(values(t, content), want), name)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x]\n")
	for i := range 40 {
		fmt.Fprintf(&bomb, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for content, want := range map[string]string{
		"\nlimit: {}":                                `harness.yaml:2: unknown key "limit": the nearest is "limits"`,
		"sandboxes:\n  min_age: 1h":                  `harness.yaml:2: sandboxes: unknown key "min_age": the nearest is "min-age"`,
		"sandboxes:\n\tmin-age: 1h":                  "harness.yaml:2: the line is indented with a tab",
		"sandboxes:\n  min-age: 60":                  `harness.yaml:2: sandboxes.min-age: "60" has no unit`,
		"sandboxes:\n  protect: a, b":                "a list is written [a, b]",
		"limits:\n  cpus: 0,5":                       "harness.yaml:2: limits.cpus: \"0,5\" has a comma",
		"limits: {cpus: 1,5}":                        "comma",
		"limits: 4g":                                 "harness.yaml:1: limits: expected keys with values",
		"version: 1\nversion: 2":                     "harness.yaml:2: version: the key is already set on line 1",
		"version: 1,10":                              "has a comma",
		"limits: {memory: 4,5g}":                     "comma",
		"network:\n  allow:\n    - *.example.org":    "harness.yaml:3: a value that starts with * needs quotes",
		"network:\n  allow:\n    - a b":              "harness.yaml:3: network.allow: \"a b\" is not a host",
		"network:\n  allow:":                         "write [] to allow nothing",
		"version: [1]":                               "expected a single value",
		"version: ''":                                "the version is empty",
		"version: 1\n---\nversion: 2":                "second YAML document",
		"project: My Shop":                           `as in "myshop"`,
		"project: \"shop":                            "harness.yaml",
		"images: {Agent: {}}":                        "lower-case",
		"images: {a: {repository: 'x:1'}}":           "has a tag",
		"images: {a: {secrets: [hunter2]}}":          "a secret is written",
		"images: &i {a: *i}":                         "aliases",
		bomb.String():                                "aliases",
		"#" + strings.Repeat("x", 1<<20):             "larger than 1 MiB",
		"images: {a: {repository: myshop-b}, b: {}}": "would both have the repository myshop-b",
	} {
		_, err := load(t, content)
		if assert.Check(t, is.ErrorContains(err, want)) {
			assert.Check(t, !strings.Contains(err.Error(), "\n") && !strings.Contains(err.Error(), "hunter2"), err)
		}
	}
}

func TestDefaults(t *testing.T) {
	const razzou = "\ufeff" + `{"project": {"name": "Web Store"}, "harnessVersion": 1.10}`
	for want, c := range map[string]struct {
		options project.Options
		files   map[string]string
	}{
		"myshop dev []":                     {files: map[string]string{"harness": "a program"}},
		"myshop dev [myshop-agent:dev]":     {project.Options{Dir: "a/b"}, map[string]string{".git/HEAD": "", "Dockerfile": "", "a/b/x": ""}},
		"webstore 1.10 []":                  {project.Options{Dir: "a"}, map[string]string{"harness/config.json": razzou, "a/x": ""}},
		"webstore 2 []":                     {project.Options{Dir: "a"}, map[string]string{"harness/config.json": razzou, "harness.yml": "version: 2", "a/x": ""}},
		"flag fix/a+b [flag-agent:fix_a_b]": {project.Options{Project: "flag", ImageVersion: "fix/a+b"}, map[string]string{"harness.yaml": "project: file", "Dockerfile": ""}},
	} {
		got, err := loadFiles(t, c.options, c.files)
		assert.NilError(t, err)
		assert.Check(t, is.Equal(fmt.Sprint(got.Project, " ", got.Version, " ", got.References()), want))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte("images: &i {a: {<<: *i}}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := project.Validate("/shop", content); err != nil {
			assert.Assert(t, strings.HasPrefix(err.Error(), "harness.yaml"), err)
		}
	})
}
