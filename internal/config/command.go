package config

import (
	"errors"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/mattn/go-shellwords"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// readCommand reads a program with its arguments as Compose does: from a list, or from a line that is split into words.
func readCommand(v value) []string {
	if v.isList() {
		return readWords(v)
	}
	words, err := splitCommand(v.text())
	if err != nil {
		v.failf("%v", err)
	}
	return words
}

var (
	quotedOrEscaped = lazy.Regexp(`(?s)\\.|'[^']*'|"(\\.|[^"\\])*"`)
	expansion       = lazy.Regexp("\\$[\\w{(]|`")
)

// splitCommand refuses what only a shell could carry out. The library would silently drop the rest of the line at an
// operator, join several lines into one command, and pass a variable on as it is written.
func splitCommand(written string) ([]string, error) {
	const useShell = `To use a shell, write [sh, -c, "LINE"]`
	line := quotedOrEscaped().ReplaceAllStringFunc(strings.TrimSpace(written), func(part string) string {
		// A backslash at the end of a line continues it.
		if part == "\\\n" {
			return ""
		}
		return part
	})
	unquoted := quotedOrEscaped().ReplaceAllString(line, " ")
	parser := shellwords.NewParser()
	words, err := parser.Parse(line)
	switch {
	case err != nil || parser.Position >= 0:
		return nil, errors.New(`no shell runs this line, so it cannot have an open quote or any of ; & | < > ( ). ` + useShell)
	case strings.Contains(unquoted, "\n"):
		return nil, errors.New("no shell runs this command, so it cannot have several lines. " + useShell)
	case expansion().MatchString(unquoted):
		return nil, errors.New("no shell runs this line, so nothing would expand its $ or `. " + useShell)
	case len(words) == 0:
		return nil, nil
	}
	return words, checkProgram(words[0])
}

// readWords returns nil for an empty list.
func readWords(v value) (words []string) {
	for _, item := range v.items() {
		words = append(words, item.text())
	}
	if len(words) > 0 {
		if err := checkProgram(words[0]); err != nil {
			v.failf("%v", err)
		}
	}
	return words
}

func checkProgram(name string) error {
	if err := text.CheckName(name); err != nil {
		return fmt.Errorf("the program %q %w", name, err)
	}
	return nil
}

// readScript reads a shell script. It may also be a list of lines, or a list of one program and its arguments.
func readScript(v value) string {
	if !v.isList() {
		return strings.TrimSpace(v.text())
	}
	if isListOfLines(v) {
		return strings.Join(readEach(v, value.text), "\n")
	}
	return shellescape.QuoteCommand(readWords(v))
}

// isListOfLines goes by the first item, because the name of a program has no space.
func isListOfLines(v value) bool {
	items := v.items()
	return len(items) > 0 && len(strings.Fields(items[0].text())) > 1
}
