package edit

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

const usualIndent = "  "

var (
	needsNoQuotes  = lazy.Regexp(`^[a-z0-9][a-z0-9._-]*$`)
	documentMarker = lazy.Regexp(`(?m)^(---|\.\.\.)(\s|$)`)
	// restOfItemLine matches what may follow an item that has a line to itself in a list with brackets.
	restOfItemLine = lazy.Regexp(`^\s*(,?)\s*(#.*)?$`)
)

// candidates returns the text with the items added, in each way that may be right, the best first.
func (s source) candidates(at place, items []string) []string {
	switch node := at.value; {
	case node == nil:
		return []string{s.insertLines(len(s.text), blockKeys("", usualIndent, at.missing, items))}
	case isNull(node):
		return s.fillEmptyKey(at, items)
	case len(at.missing) > 0 && node.Style&yaml.FlowStyle != 0:
		return s.addFlowKey(at, items)
	case len(at.missing) > 0 && at.key == nil:
		return s.addSection(at, items)
	case len(at.missing) > 0:
		return []string{s.insertBelow(s.start(at.key), blockKeys(s.indentOf(node.Content[0]), usualIndent, at.missing, items))}
	case node.Kind == yaml.ScalarNode:
		start, end := s.start(node), s.end(node)
		return []string{s.text[:start] + "[" + s.text[start:end] + ", " + strings.Join(spell(items, node), ", ") + "]" + s.text[end:]}
	case node.Kind != yaml.SequenceNode:
		return nil
	case node.Style&yaml.FlowStyle != 0:
		return s.addFlowItems(node, items)
	}
	last := at.value.Content[len(at.value.Content)-1]
	return []string{s.insertBelow(s.end(last), surround(s.before(last), spell(items, last), ""))}
}

func (s source) fillEmptyKey(at place, items []string) []string {
	value := flowValue(at.missing, items)
	if at.value.Value != "" {
		return []string{s.text[:s.start(at.value)] + value + s.text[s.end(at.value):]}
	}
	inLine := s.insert(s.start(at.value), " "+value)
	if len(at.missing) == 0 {
		return []string{inLine}
	}
	return []string{s.insertBelow(s.start(at.key), blockKeys(s.indentOf(at.key)+usualIndent, usualIndent, at.missing, items)), inLine}
}

func (s source) addFlowKey(at place, items []string) []string {
	entry := at.missing[0] + ": " + flowValue(at.missing[1:], items)
	if len(at.value.Content) == 0 {
		return []string{s.insert(min(s.valueStart(at.value)+len("{"), len(s.text)), entry)}
	}
	first, separator := at.value.Content[0], " "
	if before := s.before(first); strings.TrimSpace(before) == "" {
		separator = s.newline + before
	}
	return []string{s.insert(s.start(first), entry+","+separator)}
}

// addSection adds a key at the end of the file's settings. It tries their start last, since a text of several lines at the
// very end would take in the line break that is added after it.
func (s source) addSection(at place, items []string) []string {
	first := at.value.Content[0]
	lines := blockKeys(s.indentOf(first), s.indentStep(at.value), at.missing, items)
	end := len(s.text)
	if marker := documentMarker().FindStringIndex(s.text[s.start(first):]); marker != nil {
		end = s.start(first) + marker[0]
	}
	var all []string
	if above := s.text[:end]; !strings.HasSuffix(above, s.newline+s.newline) && strings.Contains(above, s.newline+s.newline) {
		// The file has empty lines between its sections.
		all = append(all, s.insertLines(end, slices.Concat([]string{""}, lines)))
	}
	return append(all, s.insertLines(end, lines), s.insertLines(s.lineStart(first.Line), lines))
}

// indentStep is how far the file indents the keys of a section.
func (s source) indentStep(top *yaml.Node) string {
	for _, section := range top.Content {
		if section.Kind == yaml.MappingNode && section.Style&yaml.FlowStyle == 0 {
			return strings.TrimPrefix(s.indentOf(section.Content[0]), s.indentOf(top.Content[0]))
		}
	}
	return usualIndent
}

func (s source) addFlowItems(list *yaml.Node, items []string) []string {
	if len(list.Content) == 0 {
		return []string{s.insert(min(s.valueStart(list)+len("["), len(s.text)), strings.Join(spell(items, nil), ", "))}
	}
	last := list.Content[len(list.Content)-1]
	end, spelled := s.end(last), spell(items, last)
	inLine := s.insert(end, ", "+strings.Join(spelled, ", "))
	rest := restOfItemLine().FindStringSubmatch(s.text[end:s.lineEnd(end)])
	if rest == nil || strings.TrimSpace(s.before(last)) != "" {
		return []string{inLine}
	}
	// Each item has a line of its own, and a comment there must stay with its item.
	lines := surround(s.before(last), spelled, ",")
	if hasComma := rest[1] != ""; hasComma {
		return []string{s.insertBelow(end, lines), inLine}
	}
	lines[len(lines)-1] = strings.TrimSuffix(lines[len(lines)-1], ",")
	return []string{newSource(s.insertBelow(end, lines)).insert(end, ","), inLine}
}

// blockKeys writes nested keys, one on each line, with the list after the last one.
func blockKeys(indent, step string, keys, items []string) []string {
	lines := make([]string, len(keys))
	for i, key := range keys {
		lines[i] = indent + strings.Repeat(step, i) + key + ":"
	}
	lines[len(lines)-1] += " " + flowValue(nil, items)
	return lines
}

func flowValue(keys, items []string) string {
	if len(keys) > 0 {
		return "{" + keys[0] + ": " + flowValue(keys[1:], items) + "}"
	}
	return "[" + strings.Join(spell(items, nil), ", ") + "]"
}

// spell quotes the items that need it, or all of them if their neighbour, which may be nil, has quotes.
func spell(items []string, neighbour *yaml.Node) []string {
	var style yaml.Style
	if neighbour != nil {
		style = neighbour.Style
	}
	spelled := make([]string, len(items))
	for i, item := range items {
		switch {
		case style == yaml.SingleQuotedStyle && strconv.CanBackquote(item):
			spelled[i] = "'" + strings.ReplaceAll(item, "'", "''") + "'"
		case style != yaml.DoubleQuotedStyle && needsNoQuotes().MatchString(item) && item != "null":
			spelled[i] = item
		default:
			// Go's quoted strings are also YAML's.
			spelled[i] = strconv.Quote(item)
		}
	}
	return spelled
}

func surround(prefix string, items []string, suffix string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = prefix + item + suffix
	}
	return lines
}
