// Package actions writes for GitHub Actions, where a line of output can be a command to the runner.
package actions

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Running reports whether this is a step of a workflow.
func Running() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

// Defuse breaks up the runner's older form of command, which it obeys anywhere in a line.
func Defuse(s string) string { return strings.ReplaceAll(s, "##[", "## [") }

// Annotation returns the command for a "warning" or an "error".
func Annotation(level, title, message string) string {
	data := strings.NewReplacer("%", "%25")
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	return fmt.Sprintf("::%s title=%s::%s", level, property.Replace(text.Line(Defuse(title))), data.Replace(text.Line(Defuse(message))))
}

var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|~&!#@$:]")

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
			// A character reference is text wherever it stands, which a backslash is not.
			fmt.Fprintf(&summary, "| %s ", markup.ReplaceAllStringFunc(text.Line(cell), func(c string) string { return fmt.Sprintf("&#%d;", c[0]) }))
		}
		if summary.WriteString("|\n"); i == 0 {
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
