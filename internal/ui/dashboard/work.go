package dashboard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

// workLine is a card's line about the work. If it is too long, the branch is cut, and not the figures.
func (m *model) workLine(e entry, width int) string {
	reading := m.work.byID[e.ID]
	switch {
	case e.Verdict == sandbox.Other:
		return faint.Render("its work is not read from here")
	case reading.at.IsZero() && e.Running() && e.CheckoutPath() == "":
		return faint.Render("no checkout of its own")
	case reading.at.IsZero() && e.State == sandbox.StateCreated:
		return faint.Render("not started yet")
	case reading.at.IsZero():
		return faint.Render("work not read yet")
	}
	age := faint.Render("read " + units.Ago(reading.at, m.clock))
	figures := "no work"
	switch total := reading.total(); {
	case reading.err != nil:
		return leftAndRight(paint(failure, text.ErrorOnOneLine(reading.err)), age, width)
	case reading.problem() != "":
		return leftAndRight(paint(failure, reading.problem()), age, width)
	case len(reading.Work) > 0:
		figures = text.Count(total.Commits, "commit") + " · " + text.Count(total.Files, "file") + " " +
			good.Render(fmt.Sprint("+", total.Insertions)) + " " + failure.Render(fmt.Sprint("-", total.Deletions))
		if !reading.unfetched() {
			figures += " · fetched"
		}
	case e.LostFiles() != "":
		figures = "no work in its volumes"
	}
	branch := ""
	if reading.Branch != "" {
		branch = fit(paint(notice, reading.Branch), width-lipgloss.Width(figures+age)-4)
	}
	return leftAndRight(joined(branch, figures), age, width)
}

// maxDiffBytes keeps a huge diff from filling the memory, and from making the page slow.
const maxDiffBytes = 512 << 10

// diffStart keeps the start of what is written to it.
type diffStart struct {
	kept []byte
	cut  bool
}

func (d *diffStart) Write(p []byte) (int, error) {
	room := maxDiffBytes - len(d.kept)
	d.kept, d.cut = append(d.kept, p[:min(len(p), room)]...), d.cut || len(p) > room
	return len(p), nil
}

func (m *model) showDiff(e entry) tea.Cmd {
	return m.openCancellable("Work of "+e.Name, func(ctx context.Context, p loadedProject) (page, error) {
		return m.source.diff(ctx, p, e)
	})
}

func (s *source) diff(ctx context.Context, p loadedProject, e entry) (page, error) {
	defer s.useHelpers()()
	var patch diffStart
	var notices []string
	all, err := s.clientWithNotices(p, &notices).DiffWork(ctx, e.ID, &patch, harness.DiffOptions{})
	if len(all) == 0 {
		return page{lines: append(notices, plain(e.Name+" has no work."))}, err
	}
	shown := page{lines: notices, styleOf: diffStyle}
	for _, w := range all {
		if w.Problem != "" {
			shown.lines = append(shown.lines, paint(failure, w.String()))
		} else {
			shown.lines = append(shown.lines, paint(bold, w.Contents()))
		}
	}
	if patch.cut {
		shown.lines = append(shown.lines, paint(warning, fmt.Sprintf(
			"This is only the first %s. For all of it, run: docker harness work diff %s", units.Memory(maxDiffBytes), e.Name)))
	}
	shown.lines = append(shown.lines, "")
	for line := range bytes.Lines(patch.kept) {
		shown.verbatim = append(shown.verbatim, verbatim(string(line)))
	}
	return shown, nil
}

func diffStyle(line string) lipgloss.Style {
	switch {
	case strings.HasPrefix(line, "diff "):
		return bold
	case strings.HasPrefix(line, "@@"):
		return notice
	case strings.HasPrefix(line, "+"):
		return good
	case strings.HasPrefix(line, "-"):
		return failure
	}
	return lipgloss.Style{}
}

// fetchWork goes on if the user leaves its page.
func (m *model) fetchWork(e entry) tea.Cmd {
	fetch := m.open("Fetch from "+e.Name, func(p loadedProject) (page, error) { return m.source.fetch(p, e) })
	return func() tea.Msg {
		result := fetch()
		return tea.BatchMsg{func() tea.Msg { return result }, func() tea.Msg { return workChangedMsg(e.ID) }}
	}
}

func (s *source) fetch(p loadedProject, e entry) (page, error) {
	defer s.useHelpers()()
	var lines []string
	all, err := s.clientWithNotices(p, &lines).FetchWork(s.ctx, harness.Named(e.ID))
	if err != nil && !errors.Is(err, harness.ErrIncomplete) {
		return page{}, err
	}
	if len(all) == 0 {
		lines = append(lines, plain(e.Name+" has no work, so no branch was made."))
	}
	for _, w := range all {
		if w.Problem != "" {
			lines = append(lines, paint(failure, "Not fetched: "+w.String()))
			continue
		}
		lines = append(lines, plain(w.String()+"."))
		if w.Unfinished != "" {
			lines = append(lines, paint(warning, "The sandbox was in the middle of a "+w.Unfinished+", so its files may have conflict markers."))
		}
		if len(w.Review) > 0 {
			lines = append(lines, paint(warning,
				"It changes files that decide what runs outside the sandbox. Review them with care: "+strings.Join(w.Review, ", ")))
		}
	}
	return page{lines: lines}, nil
}
