package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

const (
	maxFileBytes = 1 << 20
	// maxValues bounds a file once its aliases are expanded.
	maxValues = 100_000
	maxDepth  = 64
)

// readText reads a small file as UTF-8, whichever byte order mark it was saved with.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxFileBytes {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	return content, err
}

// document is a YAML file being read. It remembers the first mistake, after which reading does nothing.
type document struct {
	name    string
	sources map[string]string
	err     error
}

// value is a place in a document.
type value struct {
	doc  *document
	node *yaml.Node
	// path is the dotted key that leads here.
	path string
	line int
}

var (
	syntaxError  = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	bareWildcard = regexp.MustCompile(`(?m)^[^#\n]*[\s\[,]\*\.`)
)

func (d *document) parse(content []byte) value {
	root := value{doc: d, node: &yaml.Node{Kind: yaml.MappingNode}, line: 1}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for found := false; d.err == nil; {
		var node yaml.Node
		switch err := decoder.Decode(&node); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			d.err = d.explain(err, content)
		case isNull(node.Content[0]):
		case found:
			root.at(&node, "").failf("a second YAML document starts here: the file may hold only one")
		case !bounded(&node, new(maxValues), maxDepth):
			root.failf("the file holds over %d values or %d levels once its aliases are expanded", maxValues, maxDepth)
		default:
			root, found = root.at(node.Content[0], ""), true
		}
	}
	return root
}

// explain names the usual causes that the parser's own words leave hidden.
func (d *document) explain(err error, content []byte) error {
	for i, line := range strings.Split(string(content), "\n") {
		if strings.Contains(line[:len(line)-len(strings.TrimLeft(line, " \t"))], "\t") && strings.TrimSpace(line) != "" {
			return fmt.Errorf("%s:%d: the line is indented with a tab: YAML takes only spaces", d.name, i+1)
		}
		if code, _, _ := strings.Cut(line, "#"); strings.Contains(code, "\u00a0") {
			return fmt.Errorf("%s:%d: the line holds a no-break space: YAML takes only plain ones", d.name, i+1)
		}
	}
	if at := bareWildcard.FindIndex(content); at != nil {
		return fmt.Errorf("%s:%d: a value that starts with * needs quotes, as in \"*.example.org\"", d.name, 1+bytes.Count(content[:at[1]], []byte("\n")))
	}
	place, message := d.name, err.Error()
	if match := syntaxError.FindStringSubmatch(message); match != nil {
		message = message[len(match[0]):]
		place = place + ":" + cmp.Or(match[1], "1")
	}
	return fmt.Errorf("%s: %s", place, message)
}

// bounded reports whether a node fits in the budget with its aliases expanded. An alias of itself never does.
func bounded(node *yaml.Node, budget *int, depth int) bool {
	if *budget--; *budget < 0 || depth == 0 {
		return false
	}
	if node.Alias != nil {
		return bounded(node.Alias, budget, depth-1)
	}
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !bounded(child, budget, depth-1) })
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
