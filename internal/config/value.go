package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// value is a place in a document.
type value struct {
	doc  *document
	node *yaml.Node
	// path is the dotted key that leads here.
	path string
	line int
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func (v value) at(node *yaml.Node, key string) value {
	child := value{doc: v.doc, node: node, path: strings.Trim(v.path+"."+key, "."), line: node.Line}
	if node.Alias != nil {
		child.node = node.Alias
	}
	return child
}

func (v value) place() string { return fmt.Sprintf("%s:%d", v.doc.name, v.line) }

func (v value) failf(format string, args ...any) {
	if v.doc.err == nil {
		v.doc.err = fmt.Errorf("%s: %s", strings.TrimSuffix(v.place()+": "+v.path, ": "), fmt.Sprintf(format, args...))
	}
}

type entry struct {
	key   string
	value value
}

// entries returns a mapping's pairs in order, with those that "<<" merges in.
func (v value) entries() []entry {
	if isNull(v.node) || v.doc.err != nil {
		return nil
	}
	if v.node.Kind != yaml.MappingNode {
		v.failf("expected keys with values, as in \"key: value\"")
		return nil
	}
	var entries, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key, child := pair[0].Value, v.at(pair[1], pair[0].Value)
		child.line = pair[0].Line
		if pair[0].ShortTag() == "!!merge" {
			for _, source := range v.at(pair[1], "").items() {
				merged = append(merged, source.entries()...)
			}
			continue
		}
		if first, twice := lines[key]; twice {
			child.failf("the key is already set on line %d", first)
		}
		lines[key] = child.line
		entries = append(entries, entry{key, child})
	}
	for _, e := range merged {
		if _, set := lines[e.key]; !set {
			lines[e.key] = e.value.line
			entries = append(entries, e)
		}
	}
	return entries
}

// keys maps each key that a mapping may have to the code that reads it.
type keys map[string]func(value)

// read reads a mapping with fixed keys. A key with no value counts as absent.
func (v value) read(known keys) {
	entries := v.entries()
	for _, e := range entries {
		if v.node.Style == yaml.FlowStyle && strings.IndexAny(e.key, "0123456789") == 0 && isNull(e.value.node) {
			v.line = e.value.line
			v.failf("a comma between braces ends a value, which leaves %q over: write decimals with a point", e.key)
		}
	}
	for _, e := range entries {
		read, ok := known[e.key]
		switch {
		case !ok:
			v.line = e.value.line
			v.failf("unknown key %q: the nearest is %q", e.key, text.Nearest(e.key, slices.Sorted(maps.Keys(known))))
		case !isNull(e.value.node):
			v.doc.sources[e.value.path] = e.value.place()
			read(e.value)
		}
	}
}

// items returns a list's elements. A lone value is a list of one.
func (v value) items() []value {
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.at(node, "")
	}
	return items
}

// text returns a scalar as it is written, so that 1.10 is not 1.1 and "no" is not false.
func (v value) text() string {
	if v.node.Kind != yaml.ScalarNode || isNull(v.node) {
		v.failf("expected a single value")
	}
	return v.node.Value
}

// parsed reads a scalar through parse.
func parsed[T any](v value, parse func(string) (T, error)) T {
	result, err := parse(v.text())
	if err != nil {
		v.failf("%v", err)
	}
	return result
}

// into returns a reader that stores a scalar in a field.
func into[T any](field *T, parse func(string) (T, error)) func(value) {
	return func(v value) { *field = parsed(v, parse) }
}

// intoList returns a reader that stores a list in a field. An empty list is not nil, since it was given.
func intoList[T any](field *[]T, parse func(string) (T, error)) func(value) {
	return func(v value) {
		*field = []T{}
		if words := strings.Fields(v.node.Value); len(words) > 1 && v.node.Style == 0 {
			v.failf("this is one value: a list is written [a, b]")
		}
		for _, item := range v.items() {
			*field = append(*field, parsed(item, parse))
		}
	}
}

func verbatim(s string) (string, error) { return s, nil }

// word reads one name. "a, b" without brackets is a single string in YAML, and would match nothing.
func word(s string) (string, error) {
	if s = strings.TrimSpace(s); s == "" {
		return "", errors.New("the value is empty")
	}
	if strings.Contains(s, ",") {
		return "", fmt.Errorf("%q looks like a list: write it as [%s]", s, s)
	}
	return s, nil
}
