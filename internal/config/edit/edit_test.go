package edit

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

var (
	allow = []string{"network", "allow"}
	hosts = []string{"n.example", "*.example.org"}
)

// layouts marks what is to be added with « and ».
var layouts = []string{
	"«network:\n  allow: [n.example, \"*.example.org\"]\n»",
	"# only a comment«\nnetwork:\n  allow: [n.example, \"*.example.org\"]\n»",
	"---\n«network:\n  allow: [n.example, \"*.example.org\"]\n»",
	"project: a\n\nlimits:\n    cpus: 1\n# the end\n«\nnetwork:\n    allow: [n.example, \"*.example.org\"]\n»",
	"---\nproject: a\n«network:\n  allow: [n.example, \"*.example.org\"]\n»...\n",
	"  project: a\n«  network:\n    allow: [n.example, \"*.example.org\"]\n»",
	"«network:\n  allow: [n.example, \"*.example.org\"]\n»sandboxes:\n  setup: |\n    make",
	"network: # later«\n  allow: [n.example, \"*.example.org\"]»\nproject: a\n",
	"network:«\n    allow: [n.example, \"*.example.org\"]»\n    # the model\n    presets: [anthropic]\n",
	"network: {«allow: [n.example, \"*.example.org\"]»}",
	"network: { «allow: [n.example, \"*.example.org\"], »presets: [pypi] }",
	"{\n  «network: {allow: [n.example, \"*.example.org\"]},\n  »project: a\n}",
	"network: {allow: [«n.example, \"*.example.org\"»]} # none\n",
	"network:\n  allow: [a.example«, n.example, \"*.example.org\"»]   # ours [sic]\n",
	"network:\n  allow: [ 'a.example'«, 'n.example', '*.example.org'», ]\n",
	`{"network": {"allow": ["bücher.example", "[::1]:80"«, "n.example", "*.example.org"»]}}`,
	"network:\n  allow: [\n    a.example, # why«\n    n.example,\n    \"*.example.org\",»\n  ]\n",
	"network:\n  allow: [\n    a.example«,» # why«\n    n.example,\n    \"*.example.org\"»\n  ]\n",
	"network:\n  allow:\n    - a.example # why«\n    - n.example\n    - \"*.example.org\"»\n    # - off.example\n\n  ca: a.pem\n",
	"network:\n  allow:\n  -   a.example«\n  -   n.example\n  -   \"*.example.org\"»",
	"network:\n  allow: «[»a.example:22«, n.example, \"*.example.org\"]» # one\n",
	"network:\n  allow: &unused [a.example«, n.example, \"*.example.org\"»]\n",
	"project: &name a\nnetwork:\n  allow: [*name«, n.example, \"*.example.org\"»]\n",
	"# caf\xe9\nnetwork: {ca: \"\xe9\xe9\", allow: [a.example«, n.example, \"*.example.org\"»]}\n",
}

var added = regexp.MustCompile(`(?s)«.*?»`)

func beforeAndAfter(layout string) (before, after string) {
	return added.ReplaceAllString(layout, ""), strings.NewReplacer("«", "", "»", "").Replace(layout)
}

func TestAppendKeepsTheLayout(t *testing.T) {
	for _, layout := range layouts {
		for _, newline := range []string{"\n", "\r\n"} {
			before, after := beforeAndAfter(strings.ReplaceAll(layout, "\n", newline))
			if !strings.Contains(before, newline) && newline != "\n" {
				continue
			}
			changed, err := Append([]byte(before), allow, hosts)
			assert.Check(t, err, before)
			assert.Check(t, is.Equal(string(changed), after))
		}
	}
}

func TestAppendReplacesAWordForNoValue(t *testing.T) {
	changed, err := Append([]byte("network: ~ # open\n"), allow, hosts[:1])
	assert.NilError(t, err)
	assert.Equal(t, string(changed), "network: {allow: [n.example]} # open\n")
}

func TestAppendKeepsTheEncoding(t *testing.T) {
	for _, encode := range []func(string) (string, error){
		unicode.UTF8BOM.NewEncoder().String,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String,
	} {
		before, _ := encode("network: {ca: 🔒, allow: [a.example]}\r\n")
		after, _ := encode("network: {ca: 🔒, allow: [a.example, n.example]}\r\n")
		changed, err := Append([]byte(before), allow, hosts[:1])
		assert.NilError(t, err)
		assert.Check(t, is.Equal(string(changed), after))
	}
}

var refusals = map[string]string{
	"network: {allow: &all [a]}\nroles: {b: {allow: *all}}": "network.allow shares its value",
	"roles: {b: {allow: &all [a]}}\nnetwork: {allow: *all}": "network.allow shares its value",
	"roles: {b: &b {allow: [a]}}\nnetwork: *b":              "network shares its value",
	"roles: {b: &b {allow: [a]}}\nnetwork: {<<: *b}":        `through "<<"`,
	"network:\n  allow: >-\n    a.example\n":                "cannot be added to safely",
	"network: [a]":                                          "where keys are expected",
	"a: 1\n---\nb: 2\n":                                     "more than one YAML document",
	"\xff\xfea\x00:":                                        "not valid UTF-16",
}

func TestAppendRefuses(t *testing.T) {
	for content, reason := range refusals {
		_, err := Append([]byte(content), allow, hosts)
		assert.Check(t, is.ErrorContains(err, reason), content)
	}
}

// listIn reads the list with the library's own decoder, which the editor does not use.
func listIn(text string) (list []string, ok bool) {
	var file struct{ Network struct{ Allow []string } }
	err := yaml.Unmarshal([]byte(string([]rune(text))), &file)
	return file.Network.Allow, err == nil
}

func isSubsequence(part, whole []byte) bool {
	for _, b := range part {
		i := bytes.IndexByte(whole, b)
		if i < 0 {
			return false
		}
		whole = whole[i+1:]
	}
	return true
}

func FuzzAppend(f *testing.F) {
	for _, layout := range layouts {
		before, _ := beforeAndAfter(layout)
		f.Add([]byte(before), "n.example")
	}
	for content := range refusals {
		f.Add([]byte(content), "a\"]\nlimits: {}")
	}
	noValue := regexp.MustCompile(`(?i)~|null|!`)
	f.Fuzz(func(t *testing.T, content []byte, item string) {
		changed, err := Append(content, allow, []string{item})
		if err != nil {
			return
		}
		before, _, _ := decode(content)
		after, _, err := decode(changed)
		assert.NilError(t, err)
		assert.Assert(t, isSubsequence(content, changed) || noValue.MatchString(before), "%q lost a part of %q", changed, content)
		// The library reads only the first document, which may be an empty one.
		if old, ok := listIn(before); ok && !documentMarker().MatchString(strings.Join(lineBreak().Split(before, -1), "\n")) {
			list, _ := listIn(after)
			assert.Assert(t, slices.Equal(list, append(old, item)), "%q became %q", before, after)
		}
	})
}
