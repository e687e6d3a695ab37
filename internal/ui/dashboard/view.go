package dashboard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/sandbox"
)

// headerLines are the three fixed lines, and the tabs.
const headerLines = 4

func (m *model) View() tea.View {
	screen := tea.NewView(m.frame())
	screen.AltScreen = true
	return screen
}

func (m *model) frame() string {
	if m.width < 40 || m.height < headerLines+cardLines {
		return fit("The window is too small.", m.width)
	}
	lines := slices.Concat([]string{m.summary()}, m.hintsAndStatus(), []string{m.tabBar()})
	switch {
	case m.page != nil:
		lines = append(lines, m.scroll.View())
	case !m.loaded:
		lines = append(lines, faint.Render("Loading the sandboxes…"))
	case len(m.entries) == 0:
		lines = append(lines, "", "There are no sandboxes. To start one, run: docker harness run -d")
	case len(m.shown()) == 0:
		lines = append(lines, "", "No sandbox matches. Press Esc to clear the filter.")
	case m.compact:
		lines = append(lines, m.rows()...)
	default:
		for _, e := range m.onScreen() {
			lines = append(lines, m.card(e))
		}
	}
	return strings.Join(lines, "\n")
}

func (m *model) summary() string {
	counts := map[sandbox.Verdict]int{}
	var total usage.Use
	for _, e := range m.entries {
		counts[e.Verdict]++
		if e.Verdict != sandbox.Other {
			total = total.Add(m.latest(e.ID))
		}
	}
	var verdicts []string
	for _, verdict := range []sandbox.Verdict{sandbox.InUse, sandbox.Kept, sandbox.Recent, sandbox.LeftOver} {
		if counts[verdict] > 0 {
			verdicts = append(verdicts, paint(verdictStyles[verdict], fmt.Sprintf("%d %s", counts[verdict], verdict)))
		}
	}
	var load []string
	if total.CPUPercent != nil {
		load = append(load, fmt.Sprintf("CPU %.0f%%", *total.CPUPercent))
	}
	if total.MemoryBytes != nil {
		load = append(load, units.Memory(*total.MemoryBytes))
	}
	engine := m.host.Name
	if m.width >= 110 {
		engine += " (" + m.host.Product + ")"
	}
	left := paint(bold, m.project.client.Project()) + paint(faint, " @ "+engine)
	if m.connectionErr != nil {
		left = paint(bold, m.project.client.Project()) + " " + paint(failure.Reverse(true), "OFFLINE")
	}
	right := strings.Join(verdicts, " ") + "  " + strings.Join(load, " ") + "  " + m.clock.Format(time.TimeOnly)
	// The name keeps a part of the line, however many figures there are.
	return leftAndRight(left, fit(right, m.width-12), m.width)
}

func (m *model) hints() string {
	e, selected := m.current()
	own := selected && e.Verdict != sandbox.Other
	onEngine := m.source.Cluster == nil
	var hints []string
	add := func(offered bool, more ...string) {
		if offered {
			hints = append(hints, more...)
		}
	}
	switch {
	case m.prompt == filterPrompt:
		add(true, "enter keep the filter", "esc clear it")
	case m.prompt != noPrompt:
		add(onEngine, "cpus=2 memory=4g pids=none")
		add(!onEngine, "cpus=2 memory=4g")
		add(true, "enter set", "esc cancel")
		add(m.limitsTarget.ID != "", "tab sandbox/project")
	case m.page != nil && len(m.page.choices) > 0:
		add(true, "↑↓ choose", "enter allow it", "esc back")
	case m.page != nil && m.page.question != "":
		return fit(bold.Render("y")+" yes  "+bold.Render("↑↓")+" scroll  any other key: no", m.width)
	case m.page != nil:
		add(m.page.follows && !m.scroll.AtBottom(), "end follow again (the log is held still)")
		if onEngine {
			add(m.tab == imagesTab, "b build")
			add(m.tab == diskTab && own, "c clean")
		}
		add(m.tab != sandboxesTab, "p prune", "r refresh")
		add(true, "↑↓ scroll", "esc back")
	default:
		add(own && len(m.refusedHosts(e)) > 0, "h allow")
		add(selected, "o log")
		add(own && e.Running(), "t attach")
		add(own, "w diff", "f fetch")
		add(!m.compact && len(m.entries) > 1, "z compact")
		add(m.compact, "z cards")
		add(selected, "enter details")
		add(own, "g shell", "m keep")
		add(own && e.Running(), "x stop")
		add(own && removable(e), "d remove")
		add(true, "p prune", "/ filter")
		add(selected && onEngine, "v verify")
		add(selected, "i settings")
		add(true, "l limits", "a remove all", "r refresh")
	}
	always := ""
	if m.prompt == noPrompt {
		always = bold.Render("?") + " help  " + bold.Render("q") + " quit"
	}
	var line string
	for _, hint := range hints {
		key, meaning, _ := strings.Cut(hint, " ")
		if lipgloss.Width(line+hint+always)+2 <= m.width {
			line += bold.Render(key) + " " + meaning + "  "
		}
	}
	return leftAndRight(strings.TrimRight(line, " "), always, m.width)
}

// hintsAndStatus returns two lines. A message that needs the line of the hints has it until the next key is pressed.
func (m *model) hintsAndStatus() []string {
	style := lipgloss.NewStyle()
	if m.status.failed {
		style = failure
	}
	message := plain(m.status.text)
	switch {
	case m.prompt != noPrompt && m.status.failed:
		return []string{fit(style.Render(message), m.width), fit(m.input.View(), m.width)}
	case m.prompt != noPrompt:
		return []string{m.hints(), fit(m.input.View(), m.width)}
	case m.page != nil && m.page.question != "":
		return []string{m.hints(), warning.Bold(true).Render(fit(plain(m.page.question), m.width-6) + " [y/N]")}
	case m.connectionErr != nil:
		lost := "Showing the last known state, and reconnecting: " + text.ErrorOnOneLine(m.connectionErr)
		return []string{m.hints(), fit(paint(failure, lost), m.width)}
	case lipgloss.Width(message) <= m.width:
		return []string{m.hints(), style.Render(message)}
	}
	first, rest, _ := strings.Cut(lipgloss.Wrap(message, m.width, ""), "\n")
	return []string{style.Render(first), fit(style.Render(strings.ReplaceAll(rest, "\n", " ")), m.width)}
}

func (m *model) tabBar() string {
	var bar, place string
	for t, name := range []string{"Sandboxes", "Images", "Disk", "Doctor"} {
		if tab(t) == m.tab {
			bar += reversed.Render(fmt.Sprintf("[%d %s]", t+1, name))
		} else {
			bar += faint.Render(fmt.Sprintf(" %d %s ", t+1, name))
		}
	}
	switch {
	case m.page != nil:
		place = paint(bold, fit(plain(m.page.title), m.width-50))
		if m.scroll.TotalLineCount() > m.scroll.Height() {
			place += fmt.Sprintf("  line %d/%d", m.scroll.YOffset()+1, m.scroll.TotalLineCount())
		}
	case m.filter != "":
		place = fmt.Sprintf("/%s  %d/%d", fit(plain(m.filter), 16), m.position()+1, len(m.shown()))
	case len(m.entries) > 0:
		place = fmt.Sprintf("%d/%d", m.position()+1, len(m.entries))
	}
	if m.page == nil && len(m.concerns) > 0 {
		place = paint(failure, fmt.Sprintf("attention: %d", len(m.concerns))) + "  " + place
	}
	return leftAndRight(bar, place, m.width)
}

func (m *model) layOutPage() {
	if m.page == nil {
		return
	}
	var lines []string
	width := max(m.width, 40)
	for i, line := range m.page.lines {
		switch {
		case i >= len(m.page.choices):
			lines = append(lines, wrapIndented(line, width)...)
		case i == m.page.chosen:
			lines = append(lines, bold.Render(fit("▶ "+line, width)))
		default:
			lines = append(lines, fit("  "+line, width))
		}
	}
	for _, line := range m.page.verbatim {
		for part := range strings.SplitSeq(ansi.Hardwrap(line, width, true), "\n") {
			if m.page.styleOf != nil {
				part = m.page.styleOf(line).Render(part)
			}
			lines = append(lines, part)
		}
	}
	m.scroll.SetWidth(m.width)
	m.scroll.SetHeight(max(m.height-headerLines, 1))
	m.scroll.SetContentLines(lines)
}
