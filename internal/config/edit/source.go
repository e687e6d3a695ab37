package edit

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// source is the text of a file. It turns the parser's lines and columns into offsets.
type source struct {
	text string
	// breaks has the start and the end of each line break.
	breaks  [][]int
	newline string
}

var (
	// lineBreak matches what the YAML parser counts as the end of a line.
	lineBreak    = lazy.Regexp(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	usualBreak   = lazy.Regexp(`\r\n|[\r\n]`)
	anchorAndTag = lazy.Regexp(`^([&!]\S*\s+)*`)
	quotedValue  = lazy.Regexp(`^(?s:"(\\.|[^"\\])*"|'(''|[^'])*')`)
)

func newSource(text string) source {
	return source{text: text, breaks: lineBreak().FindAllStringIndex(text, -1), newline: cmp.Or(usualBreak().FindString(text), "\n")}
}

func (s source) lineStart(line int) int {
	switch {
	case line <= 1:
		return 0
	case line-2 < len(s.breaks):
		return s.breaks[line-2][1]
	}
	return len(s.text)
}

// lineEnd is the end of the line that an offset is in, before its line break.
func (s source) lineEnd(offset int) int {
	if found := lineBreak().FindStringIndex(s.text[offset:]); found != nil {
		return offset + found[0]
	}
	return len(s.text)
}

// start is where a node begins, with its anchor and its tag.
func (s source) start(node *yaml.Node) int {
	offset := s.lineStart(node.Line)
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(s.text[offset:])
		offset += size
	}
	return offset
}

// valueStart is where a node's value begins, after its anchor and its tag.
func (s source) valueStart(node *yaml.Node) int {
	start := s.start(node)
	return start + len(anchorAndTag().FindString(s.text[start:]))
}

// end is where a single value or an alias ends. It is only a guess for a value of several lines.
func (s source) end(node *yaml.Node) int {
	start, length := s.valueStart(node), len(node.Value)
	if quoted := quotedValue().FindString(s.text[start:]); quoted != "" {
		length = len(quoted)
	} else if node.Alias != nil {
		length += len("*")
	}
	return min(start+length, len(s.text))
}

// before is the text in front of a node on its line.
func (s source) before(node *yaml.Node) string { return s.text[s.lineStart(node.Line):s.start(node)] }

// indentOf is the indentation of the line that a node is on.
func (s source) indentOf(node *yaml.Node) string {
	before := s.before(node)
	return strings.TrimSuffix(before, strings.TrimLeft(before, " "))
}

func (s source) insert(offset int, text string) string {
	return s.text[:offset] + text + s.text[offset:]
}

// insertBelow adds lines below the line that an offset is in.
func (s source) insertBelow(offset int, lines []string) string {
	return s.insert(s.lineEnd(offset), s.newline+strings.Join(lines, s.newline))
}

// insertLines adds lines at the start of a line, or at the end of the text.
func (s source) insertLines(offset int, lines []string) string {
	text := strings.Join(lines, s.newline) + s.newline
	if offset > 0 && !strings.ContainsAny(s.text[offset-1:offset], "\r\n") {
		text = s.newline + text
	}
	return s.insert(offset, text)
}
