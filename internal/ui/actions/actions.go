// Package actions writes annotations and step summaries for GitHub Actions.
// The runner reads some lines of output as commands, so all untrusted text is escaped.
package actions

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Running reports whether this process runs in a GitHub Actions workflow.
func Running() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

// EscapeOldCommands escapes "##[", the older form of a command, which the runner obeys anywhere in a line.
func EscapeOldCommands(s string) string { return strings.ReplaceAll(s, "##[", "## [") }

// Annotation returns the command that makes an annotation. level is "warning" or "error".
func Annotation(level, title, message string) string {
	data := strings.NewReplacer("%", "%25")
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	title, message = text.EscapeLine(EscapeOldCommands(title)), text.EscapeLine(EscapeOldCommands(message))
	return fmt.Sprintf("::%s title=%s::%s", level, property.Replace(title), data.Replace(message))
}

var markup = lazy.Regexp("[\\\\`*_\\[\\]<>|~&!#@$:]")

// escapeMarkdown uses character references such as &#42;, because a backslash does not work everywhere in Markdown.
func escapeMarkdown(s string) string {
	return markup().ReplaceAllStringFunc(text.EscapeLine(s), func(c string) string { return fmt.Sprintf("&#%d;", c[0]) })
}

// AddSummary appends a table to the step's summary. The first row is its header.
func AddSummary(heading string, rows [][]string) error {
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return nil
	}
	var summary strings.Builder
	fmt.Fprintf(&summary, "### %s\n\n", heading)
	for i, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(&summary, "| %s ", escapeMarkdown(cell))
		}
		summary.WriteString("|\n")
		if i == 0 {
			summary.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(summary.String() + "\n")
	return errors.Join(err, file.Close())
}
