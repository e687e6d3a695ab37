// Package output prints rows as docker ps does: as a table, as JSON lines or through a template.
// Control characters in a row are always escaped, so they never reach the terminal.
package output

import (
	"bufio"
	"io"
	"strings"

	"github.com/docker/cli/cli/command/formatter"
	"github.com/docker/cli/cli/command/formatter/tabwriter"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Options are the flags --format, --quiet and --no-trunc.
type Options struct {
	Format  string
	Quiet   bool
	NoTrunc bool
}

// isJSON reports whether rows are printed as JSON lines.
func (o Options) isJSON() bool {
	return !o.Quiet && (o.Format == formatter.JSONFormatKey || strings.TrimSpace(o.Format) == formatter.JSONFormat)
}

// IsDefaultTable reports whether the default table is printed. Only then may a command add headings and totals.
func (o Options) IsDefaultTable() bool {
	return !o.Quiet && (o.Format == "" || o.Format == formatter.TableFormatKey)
}

// ID shortens an ID unless --no-trunc is given.
func (o Options) ID(id string) string {
	if o.NoTrunc {
		return id
	}
	return formatter.TruncateID(id)
}

// Truncate shortens text to a width unless --no-trunc is given.
func (o Options) Truncate(s string, width int) string {
	if o.NoTrunc {
		return s
	}
	return formatter.Ellipsis(text.EscapeLine(s), width)
}

// Table says how rows of a struct type are shown.
// The struct's exported fields are the JSON keys, and the fields that a template can use.
type Table[T any] struct {
	Header []string
	Cells  func(T, Options) []string
	// Key is what -q prints.
	Key func(T, Options) string
}

// Print writes rows in the form that options ask for.
func (t Table[T]) Print(w io.Writer, options Options, rows []T) error {
	out := bufio.NewWriter(w)
	var err error
	switch {
	case options.Quiet:
		err = t.printKeys(out, options, rows)
	case options.isJSON():
		err = jsonLines(out, rows)
	case options.IsDefaultTable():
		lines := [][]string{t.Header}
		for _, row := range rows {
			lines = append(lines, t.Cells(row, options))
		}
		err = Columns(out, lines)
	default:
		err = printTemplate(out, options, rows)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func (t Table[T]) printKeys(w io.Writer, options Options, rows []T) error {
	seen := map[string]bool{}
	for _, row := range rows {
		if key := t.Key(row, options); key != "" && !seen[key] {
			seen[key] = true
			if _, err := io.WriteString(w, text.EscapeLine(key)+"\n"); err != nil {
				return err
			}
		}
	}
	return nil
}

func newTabWriter(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 10, 1, 3, ' ', 0) }

// Columns writes lines of cells with their columns aligned.
func Columns(w io.Writer, lines [][]string) error {
	table := newTabWriter(w)
	for _, cells := range lines {
		safe := make([]string, len(cells))
		for i, cell := range cells {
			safe[i] = text.EscapeLine(cell)
		}
		if _, err := io.WriteString(table, strings.Join(safe, "\t")+"\n"); err != nil {
			return err
		}
	}
	return table.Flush()
}
