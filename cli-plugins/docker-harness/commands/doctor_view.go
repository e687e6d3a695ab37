package commands

import (
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/docker-harness/docker-harness/doctor"
	"github.com/docker-harness/docker-harness/internal/output"
	"github.com/docker-harness/docker-harness/internal/text"
)

var statusColours = map[doctor.Status]output.Colour{
	doctor.OK: output.Green, doctor.Info: output.Cyan, doctor.Warn: output.Yellow, doctor.Fail: output.Red, doctor.Skip: output.Faint,
}

// showChecks prints each result as it comes, under its group's heading, and a summary last.
func (a *app) showChecks(checks iter.Seq[doctor.Result]) []doctor.Result {
	var results []doctor.Result
	paint := output.NewPainter(a.Out())
	spinner := output.NewSpinner(a.Err())
	spinner.Show("checking")
	for result := range checks {
		spinner.Hide()
		if len(results) == 0 || results[len(results)-1].Group != result.Group {
			fmt.Fprintln(a.Out(), paint.In(output.Bold, result.Group))
		}
		writeCheck(a.Out(), paint, result)
		results = append(results, result)
		spinner.Show("checking")
	}
	spinner.Hide()
	fmt.Fprintf(a.Out(), "\n%s\n", doctor.Summary(results))
	return results
}

func writeCheck(w io.Writer, paint output.Painter, r doctor.Result) {
	const nameWidth = 18
	indent := "\n" + strings.Repeat(" ", len("  warn  ")+nameWidth+1)
	status := paint.In(statusColours[r.Status], fmt.Sprintf("%-4s", r.Status))
	fmt.Fprintf(w, "  %s  %-*s %s", status, nameWidth, text.Line(r.Name), text.Line(r.Detail))
	if r.Fix != "" {
		fmt.Fprint(w, indent, paint.In(output.Bold, "fix: "), text.Line(r.Fix))
	}
	fmt.Fprintln(w)
}
