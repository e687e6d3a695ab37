package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// These limits apply after aliases are expanded, because a small file can expand to any size.
const (
	maxValues    = 100_000
	maxDepth     = 64
	maxTextBytes = 16 << 20
)

// document is a YAML file that is being read. It remembers its first mistake, so that the code
// that reads a value does not have to check for errors.
type document struct {
	name    string
	sources map[string]string
	// lineLengths are in characters, without the spaces at the end of each line.
	lineLengths []int
	err         error
}

// lineBreak matches what the YAML parser counts as the end of a line.
var lineBreak = lazy.Regexp(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

// continuesOnNextLine reports whether a value without quotes is longer than the rest of the line that it starts on.
func (d *document) continuesOnNextLine(node *yaml.Node) bool {
	isPlain := node.Kind == yaml.ScalarNode && node.Style == 0 && node.Anchor == ""
	if !isPlain || node.Line > len(d.lineLengths) {
		return false
	}
	return node.Column-1+utf8.RuneCountInString(node.Value) > d.lineLengths[node.Line-1]
}

// parse returns the top of the file. Empty YAML documents, such as the one after a final "---", are skipped.
func (d *document) parse(content []byte) value {
	top := value{doc: d, node: &yaml.Node{Kind: yaml.MappingNode}, line: 1}
	for _, line := range lineBreak().Split(string(content), -1) {
		d.lineLengths = append(d.lineLengths, utf8.RuneCountInString(strings.TrimRight(line, " \t")))
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	found := false
	for d.err == nil {
		var node yaml.Node
		err := decoder.Decode(&node)
		switch {
		case errors.Is(err, io.EOF):
			return top
		case err != nil:
			d.err = d.explainSyntaxError(err, content)
		case isNull(node.Content[0]):
		case found:
			top.child(&node, "").failf("a second YAML document starts here, but the file may have only one")
		case !new(size).add(&node, 1, 0):
			top.failf("the file has more than %d values, %d levels or %d MiB of text after its aliases are expanded",
				maxValues, maxDepth, maxTextBytes>>20)
		default:
			top, found = top.child(node.Content[0], ""), true
		}
	}
	return top
}

// size measures a document with its aliases expanded.
type size struct{ values, textBytes int }

// add counts a node and everything in it, and returns false as soon as a limit is exceeded. The full key
// of each value counts as text too, because it is stored with the value's source.
func (s *size) add(node *yaml.Node, depth, keyBytes int) bool {
	s.values++
	s.textBytes += keyBytes + len(node.Value)
	if s.values > maxValues || s.textBytes > maxTextBytes || depth > maxDepth {
		return false
	}
	if node.Alias != nil {
		return s.add(node.Alias, depth+1, keyBytes)
	}
	for i, child := range node.Content {
		childKeyBytes := keyBytes
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			childKeyBytes += len(node.Content[i-1].Value)
		}
		if !s.add(child, depth+1, childKeyBytes) {
			return false
		}
	}
	return true
}

var (
	parserErrorPrefix = lazy.Regexp(`^yaml: (?:line (\d+): )?`)
	unquotedWildcard  = lazy.Regexp(`(?m)^[^#\n]*[\s\[,]\*\.`)
)

// explainSyntaxError looks for the common mistakes that the YAML parser's own message does not name.
func (d *document) explainSyntaxError(err error, content []byte) error {
	for i, line := range strings.Split(string(content), "\n") {
		indent := strings.TrimSuffix(line, strings.TrimLeft(line, " \t"))
		if strings.Contains(indent, "\t") && strings.TrimSpace(line) != "" {
			return fmt.Errorf("%s:%d: the line is indented with a tab: use spaces", d.name, i+1)
		}
		if strings.HasPrefix(line, "```") {
			return fmt.Errorf("%s:%d: the line is a Markdown code fence: remove it", d.name, i+1)
		}
		beforeComment, _, _ := strings.Cut(line, "#")
		if strings.Contains(beforeComment, "\u00a0") {
			return fmt.Errorf("%s:%d: the line has a no-break space: use an ordinary space", d.name, i+1)
		}
	}
	if match := unquotedWildcard().FindIndex(content); match != nil {
		line := 1 + bytes.Count(content[:match[1]], []byte("\n"))
		return fmt.Errorf(`%s:%d: a value that starts with * needs quotes, as in "*.example.org"`, d.name, line)
	}
	location, message := d.name, err.Error()
	if match := parserErrorPrefix().FindStringSubmatch(message); match != nil {
		location += ":" + cmp.Or(match[1], "1")
		message = strings.TrimPrefix(message, match[0])
	}
	return fmt.Errorf("%s: %s", location, message)
}
