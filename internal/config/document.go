package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// These limits apply after aliases are expanded, because a small file can expand to any size.
const (
	maxValues = 100_000
	maxDepth  = 64
)

// document is a YAML file that is being read. It remembers its first mistake, so that the code
// that reads a value does not have to check for errors.
type document struct {
	name    string
	sources map[string]string
	err     error
}

// parse returns the top of the file. Empty YAML documents, such as the one after a final "---", are skipped.
func (d *document) parse(content []byte) value {
	top := value{doc: d, node: &yaml.Node{Kind: yaml.MappingNode}, line: 1}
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
		case !withinLimits(&node, new(maxValues), maxDepth):
			top.failf("the file has more than %d values or %d levels after its aliases are expanded", maxValues, maxDepth)
		default:
			top, found = top.child(node.Content[0], ""), true
		}
	}
	return top
}

// withinLimits follows aliases, so it is false for an alias that contains itself.
func withinLimits(node *yaml.Node, valuesLeft *int, levelsLeft int) bool {
	*valuesLeft--
	if *valuesLeft < 0 || levelsLeft == 0 {
		return false
	}
	if node.Alias != nil {
		return withinLimits(node.Alias, valuesLeft, levelsLeft-1)
	}
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool {
		return !withinLimits(child, valuesLeft, levelsLeft-1)
	})
}

var (
	parserErrorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unquotedWildcard  = regexp.MustCompile(`(?m)^[^#\n]*[\s\[,]\*\.`)
)

// explainSyntaxError looks for the common mistakes that the YAML parser's own message does not name.
func (d *document) explainSyntaxError(err error, content []byte) error {
	for i, line := range strings.Split(string(content), "\n") {
		indent := strings.TrimSuffix(line, strings.TrimLeft(line, " \t"))
		if strings.Contains(indent, "\t") && strings.TrimSpace(line) != "" {
			return fmt.Errorf("%s:%d: the line is indented with a tab: use spaces", d.name, i+1)
		}
		beforeComment, _, _ := strings.Cut(line, "#")
		if strings.Contains(beforeComment, "\u00a0") {
			return fmt.Errorf("%s:%d: the line has a no-break space: use an ordinary space", d.name, i+1)
		}
	}
	if match := unquotedWildcard.FindIndex(content); match != nil {
		line := 1 + bytes.Count(content[:match[1]], []byte("\n"))
		return fmt.Errorf(`%s:%d: a value that starts with * needs quotes, as in "*.example.org"`, d.name, line)
	}
	location, message := d.name, err.Error()
	if match := parserErrorPrefix.FindStringSubmatch(message); match != nil {
		location += ":" + cmp.Or(match[1], "1")
		message = strings.TrimPrefix(message, match[0])
	}
	return fmt.Errorf("%s: %s", location, message)
}
