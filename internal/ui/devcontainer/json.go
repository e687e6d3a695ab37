package devcontainer

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// maxBrackets limits how deeply a file can be nested. The parser has no limit of its own, and would overflow its stack.
const maxBrackets = 10_000

// document is a JSON file with comments that is being read. It remembers the first mistake.
type document struct {
	name    string
	content []byte
	err     error
}

// value is a place in a document. Its node is nil if the key is absent or null.
type value struct {
	doc *document
	// key is the dotted path that leads here.
	key    string
	offset int
	node   hujson.ValueTrimmed
}

var syntaxError = lazy.Regexp(`(?s)^hujson: line (\d+), column \d+: (.*)`)

func (d *document) parse() (value, error) {
	if bytes.Count(d.content, []byte("["))+bytes.Count(d.content, []byte("{")) > maxBrackets {
		return value{}, fmt.Errorf("%s: the file has over %d opening brackets", d.name, maxBrackets)
	}
	// The parser refuses a comment on the last line unless a line break follows it.
	root, err := hujson.Parse(slices.Concat(bytes.TrimRight(d.content, "\r\n"), []byte("\n")))
	if err != nil {
		return value{}, d.explain(err)
	}
	return value{doc: d}.at("", root), nil
}

func (d *document) explain(err error) error {
	match := syntaxError().FindStringSubmatch(err.Error())
	if match == nil {
		return fmt.Errorf("%s: %w", d.name, err)
	}
	line, message := match[1], match[2]
	switch {
	case strings.HasPrefix(message, "invalid literal"):
		// The parser quotes the value, which could be a secret.
		message = `this is not valid JSON: keys and text go in double quotes, on one line, with \\ for a backslash`
	case strings.HasSuffix(message, "unexpected EOF"):
		message = "the file ends too early: it is empty, or a bracket, quote or comment is not closed"
	}
	return fmt.Errorf("%s:%s: %s", d.name, line, message)
}

func (v value) at(key string, parsed hujson.Value) value {
	child := value{doc: v.doc, key: key, offset: parsed.StartOffset}
	if parsed.Value.Kind() != 'n' {
		child.node = parsed.Value
	}
	return child
}

func (v value) present() bool { return v.node != nil }

func (v value) isObject() bool { return v.present() && v.node.Kind() == '{' }

// empty reports whether a value is absent or has no content, as in "features": {}.
func (v value) empty() bool {
	switch node := v.node.(type) {
	case *hujson.Object:
		return len(node.Members) == 0
	case *hujson.Array:
		return len(node.Elements) == 0
	case hujson.Literal:
		return node.String() == ""
	}
	return true
}

func (v value) failf(format string, args ...any) {
	if v.doc.err != nil {
		return
	}
	line := 1 + bytes.Count(v.doc.content[:v.offset], []byte("\n"))
	place := strings.TrimSuffix(fmt.Sprintf("%s:%d: %s", v.doc.name, line, v.key), ": ")
	v.doc.err = errors.New(text.EscapeLine(place + ": " + fmt.Sprintf(format, args...)))
}

// text returns a number or a boolean as it is written, so that 3.10 is not 3.1.
func (v value) text() string {
	literal, ok := v.node.(hujson.Literal)
	if !ok && v.present() {
		v.failf("expected a single value")
	}
	return literal.String()
}

func (v value) items() []value {
	array, ok := v.node.(*hujson.Array)
	if !ok {
		if v.present() {
			v.failf(`expected a list, as in ["a", "b"]`)
		}
		return nil
	}
	items := make([]value, len(array.Elements))
	for i, element := range array.Elements {
		items[i] = v.at(v.key, element)
	}
	return items
}

// object contains the members of a JSON object that have not been read yet. What remains is reported as left out.
type object map[string]value

// object returns the members of a value. If two have the same name, the last one counts, as it does in editors.
func (v value) object() object {
	members := object{}
	node, ok := v.node.(*hujson.Object)
	if !ok {
		if v.present() {
			v.failf(`expected an object, as in {"key": "value"}`)
		}
		return members
	}
	for _, member := range node.Members {
		name := v.at("", member.Name).text()
		members[name] = v.at(strings.TrimPrefix(v.key+"."+name, "."), member.Value)
	}
	return members
}

func (o object) take(name string) value {
	defer delete(o, name)
	return o[name]
}

func (o object) names() []string { return slices.Sorted(maps.Keys(o)) }
