package config_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/project"
)

const example = `project: shop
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

func settingValues(t *testing.T, content string) map[string]string {
	t.Helper()
	values := map[string]string{}
	for _, setting := range (&project.Project{Config: mustLoadYAML(t, content)}).Settings() {
		values[setting.Key] = setting.Value
	}
	return values
}

func TestEveryWayToWriteTheFileGivesTheSameSettings(t *testing.T) {
	want := settingValues(t, example)
	assert.Equal(t, want["version"], "1.10")
	assert.Equal(t, want["images.base.dockerfile"], "images/base/Dockerfile")
	assert.Equal(t, want["limits.memory"], "4GiB")

	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(example) }
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(example)
		assert.NilError(t, err)
		return encoded
	}
	for name, content := range map[string]string{
		"CRLF":                  replace("\n", "\r\n"),
		"byte order mark":       "\ufeff" + example,
		"UTF-16, little-endian": utf16(unicode.LittleEndian),
		"UTF-16, big-endian":    utf16(unicode.BigEndian),
		"quotes":                replace("1.10", `"1.10"`, "cpus: 2", "'cpus': '2'", "keep: 1", `keep: "1"`),
		"comments":              "# é\n" + replace("\n", "  # note\n"),
		"empty last document":   "---\n" + example + "---\n",
		"empty first document":  "---\n# note\n---\n" + example,
		"block scalar":          replace("1.10", ">\n  1.10"),
		"tag":                   replace("1.10", "!!int 1.10"),
		"one value for a list":  replace("[architect]", "architect"),
		"keys with no value":    replace("keep: 1", "keep: 1\n    target:") + "network:\nprobes: ~\n",
		"backslash":             replace("images/base", `images\base`),
		"alias":                 replace("  base: {", "  base: {args: &none {}, ", "limits:", "probes: *none\nlimits:"),
		"merge":                 replace("keep: 1", "<<: [{keep: 1, args: {}}, {keep: 2}]"),
		"two merge keys":        replace("keep: 1", "<<: {keep: 1}\n    <<: {keep: 2}"),
		"merge of nothing":      replace("keep: 1", "keep: 1\n    <<:"),
	} {
		assert.Check(t, is.DeepEqual(settingValues(t, content), want), name)
	}
}

func TestValuesAndKeysAreReadAsText(t *testing.T) {
	c := mustLoadYAML(t, "images:\r\n  a:\r\n    args:\r\n"+
		"      A: no\r\n      B: 0x1F\r\n      C: 2001-01-01\r\n      NULL: 010\r\n      1.10: ''\r\n"+
		"      TAB: a\tb\r\n      FOLDED: \"a\r\n        b\"\r\n      BLOCK: |\r\n        a\r\n        b\r\n")
	assert.DeepEqual(t, c.Images[0].Args, map[string]string{
		"A": "no", "B": "0x1F", "C": "2001-01-01", "NULL": "010", "1.10": "",
		"TAB": "a\tb", "FOLDED": "a b", "BLOCK": "a\nb\n",
	})
}

func TestSourceIsTheLineOfTheKey(t *testing.T) {
	c := mustLoadYAML(t, `version:
  1.10
images:
  base: &base
    keep: 1
    target: build
  agent:
    <<: *base
    target:
      final
    contexts:
      - docs=docs
storage:
  paths:
    /data/: logs
`)
	assert.Check(t, is.Equal(c.Images[1].Keep, 1))
	assert.Check(t, is.Equal(c.Images[1].Target, "final"))
	for key, want := range map[string]string{
		"version":                    "harness.yaml:1",
		"images.agent.keep":          "harness.yaml:5",
		"images.agent.target":        "harness.yaml:9",
		"images.agent.contexts.docs": "harness.yaml:12",
		"storage.paths./data":        "harness.yaml:15",
		"limits.cpus":                config.SourceDefault,
	} {
		assert.Check(t, is.Equal(c.Source(key), want), key)
	}
}

// checkMistakes takes a part of the error for each file. No error may quote the secret "hunter2".
func checkMistakes(t *testing.T, mistakes map[string]string) {
	t.Helper()
	for content, want := range mistakes {
		_, err := load(t, project.Options{Dir: writeFiles(t, files{"harness.yaml": content})})
		if assert.Check(t, is.ErrorContains(err, want), "%.80q", content) {
			assert.Check(t, !strings.Contains(err.Error(), "\n"), err)
			assert.Check(t, !strings.Contains(err.Error(), "hunter2"), err)
		}
	}
}

func TestMistakesInYAMLNameTheirLine(t *testing.T) {
	checkMistakes(t, map[string]string{
		"\nlimit: {}":                             `harness.yaml:2: unknown key "limit": the nearest is "limits"`,
		"sandboxes:\n  min_age: 1h":               `harness.yaml:2: sandboxes: unknown key "min_age": the nearest is "min-age"`,
		"null: hunter2":                           `harness.yaml:1: unknown key "null"`,
		"sandboxes:\n\tmin-age: 1h":               "harness.yaml:2: the line is indented with a tab",
		"project: a\nversion:\u00a01\nlimits: {}": "harness.yaml:2: the line has a no-break space",
		"network:\n  allow:\n    - *.example.org": "harness.yaml:3: a value that starts with * needs quotes",
		"version: 1\nversion: 2":                  "harness.yaml:2: version: the key is already set on line 1",
		"version: 1\n---\nversion: 2":             "harness.yaml:2: a second YAML document",
		"version: 1\n---\n---\nversion: 2":        "harness.yaml:3: a second YAML document",
		"version: 1\nproject: \"hunter2":          "harness.yaml:2: found unexpected end of stream",
		"limits: hunter2":                         "harness.yaml:1: limits: expected keys with values",
		"version: [hunter2]":                      "harness.yaml:1: version: expected a single value",
		"images: {a: {args: {A: }}}":              "harness.yaml:1: images.a.args.A: expected a single value",
		"sandboxes:\n  protect: a, b":             "harness.yaml:2: sandboxes.protect: this is one value",
		"limits: {cpus: 1,5}":                     `harness.yaml:1: limits: a comma inside braces ends the value, so "5"`,
	})
}

func TestOversizedFilesAreRefused(t *testing.T) {
	var doubling, args strings.Builder
	doubling.WriteString("a0: &a0 [x]\n")
	for i := range 40 {
		fmt.Fprintf(&doubling, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for i := range 200 {
		fmt.Fprintf(&args, "A%d: x, ", i)
	}
	long := strings.Repeat("a", 100_000)
	const expanded = "after its aliases are expanded"
	checkMistakes(t, map[string]string{
		doubling.String():    expanded,
		"images: &i {a: *i}": expanded,
		strings.Repeat("[", 64) + strings.Repeat("]", 64):                   expanded,
		"sandboxes: {env: [&a " + long + strings.Repeat(", *a", 200) + "]}": expanded,
		"images: {? " + long + ": {args: {" + args.String() + "}}}":         expanded,
		strings.Repeat("[", 1<<20):                                          "harness.yaml:1: exceeded max depth",
		strings.Repeat("version: 1\n", 40_000):                              "harness.yaml:2: version: the key is already set",
		"#" + strings.Repeat("x", 1<<20):                                    "larger than 1 MiB",
	})
}

func FuzzValidate(f *testing.F) {
	f.Add([]byte(example))
	f.Add([]byte(everyKey))
	f.Add([]byte("images: &i {a: {<<: *i}}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := project.Validate("/shop", content); err != nil {
			assert.Assert(t, strings.HasPrefix(err.Error(), "harness.yaml"), err)
		}
	})
}
