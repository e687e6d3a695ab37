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

const (
	// maxValues bounds a file once its aliases are expanded.
	maxValues = 100_000
	maxDepth  = 64
)

// document is a YAML file being read. It remembers the first mistake, after which reading does nothing.
type document struct {
	name    string
	sources map[string]string
	err     error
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
