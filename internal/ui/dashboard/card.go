package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/sandbox"
)

// cardLines lets three cards fit in a window of 24 lines.
const cardLines = 6

func (m *model) cardsThatFit() int {
	if m.compact {
		return max(m.height-headerLines-1, 1)
	}
	return max((m.height-headerLines)/cardLines, 1)
}

func (m *model) latest(id string) usage.Use {
	if history := m.history[id]; len(history) > 0 {
		return history[len(history)-1]
	}
	return usage.Use{}
}

// card has its name, its time and its verdict in its top border, and its warnings in the bottom one.
func (m *model) card(e entry) string {
	border, colour, marker := lipgloss.RoundedBorder(), verdictStyles[e.Verdict], ""
	if e.ID == m.selected {
		border, marker = lipgloss.ThickBorder(), "▶ "
	}
	inner, title := m.width-4, ""
	if e.Title() != "" {
		title = "· " + e.Title() + " "
	}
	edge := func(left, right, start, end string) string {
		end = fit(end, inner)
		start = fit(start, inner-lipgloss.Width(end)-1)
		gap := strings.Repeat(border.Top, max(inner-lipgloss.Width(start)-lipgloss.Width(end), 0))
		return colour.Render(left+border.Top) + start + colour.Render(gap) + end + colour.Render(border.Top+right)
	}
	row := func(start, end string) string {
		return colour.Render(border.Left) + " " + leftAndRight(start, fit(end, inner*3/5), inner) + " " + colour.Render(border.Right)
	}
	name := paint(bold, " "+marker+e.Name+" ") + plain(title)
	verdict := paint(colour.Bold(true), " "+string(e.Verdict)+" ")
	if left, of := timeLeft(e, m.now); left != "" && m.width >= 60 {
		verdict = " " + of + " in " + left + " ·" + verdict
	}
	badges, labels := m.badges(e), ""
	// A few letters of the labels would say nothing.
	if lipgloss.Width(badges)+12 < inner {
		labels = paint(faint, " "+purpose(e)+" ")
	}
	return strings.Join([]string{
		edge(border.TopLeft, border.TopRight, name, verdict),
		row(plain(e.Reason), ""),
		row(m.workLine(e, inner), ""),
		row(m.lastLine(e), paint(notice, ports(e))),
		row(m.gauges(e), ""),
		edge(border.BottomLeft, border.BottomRight, labels, badges),
	}, "\n")
}

// timeLeft is the time until a running sandbox's timeout or the end of its lease, whichever comes first.
func timeLeft(e entry, now time.Time) (left, until string) {
	var end time.Time
	if e.Lease.Active(now) {
		end, until = e.Lease.Ends, "lease ends"
	}
	if timeout := e.Started.Add(e.Timeout); e.Timeout > 0 && (end.IsZero() || timeout.Before(end)) {
		end, until = timeout, "times out"
	}
	rest := end.Sub(now)
	switch {
	case end.IsZero() || !e.Running():
		return "", ""
	case rest > time.Hour && rest < 10*time.Hour:
		return units.Duration(rest.Truncate(time.Minute)), until
	}
	return units.Age(rest), until
}

func ports(e entry) string {
	var all []string
	for _, p := range e.Ports {
		all = append(all, p.Address()+"→"+strings.TrimSuffix(p.Inside(), "/tcp"))
	}
	return strings.Join(all, " ")
}

func purpose(e entry) string {
	var parts []string
	for _, fact := range [][2]string{{"role ", e.Role()}, {"run ", e.Run()}, {"in ", e.Labels[sandbox.LabelWorkdir]}} {
		if fact[1] != "" {
			parts = append(parts, fact[0]+fact[1])
		}
	}
	return cmp.Or(strings.Join(parts, " · "), "image "+e.Image)
}

func (m *model) gauges(e entry) string {
	now, history := m.latest(e.ID), m.history[e.ID]
	if !e.Running() {
		return paint(faint, string(e.State))
	}
	cpu, cpuScale := "", 100*float64(m.host.NanoCPUs)/units.NanoPerCPU
	if now.CPUPercent != nil {
		cpu = fmt.Sprintf("%.0f%%", *now.CPUPercent)
	}
	if now.CPUs != nil {
		cpuScale = 100 * *now.CPUs
		cpu += fmt.Sprintf(" / %.0f%%", cpuScale)
	}
	memory, memoryScale := "", float64(m.host.MemoryBytes)
	if now.MemoryBytes != nil {
		memory = units.Memory(*now.MemoryBytes)
	}
	if now.MemoryLimitBytes != nil {
		memoryScale = float64(*now.MemoryLimitBytes)
		memory += " / " + units.Memory(*now.MemoryLimitBytes)
	}
	return fmt.Sprintf("CPU %s %-13s  memory %s %s",
		sparkline(history, cpuScale, func(u usage.Use) *float64 { return u.CPUPercent }), cpu,
		sparkline(history, memoryScale, func(u usage.Use) *int64 { return u.MemoryBytes }), memory)
}

// sparkline draws the history as shares of scale, with the newest on the right. A dot stands for an unknown value.
func sparkline[T int64 | float64](history []usage.Use, scale float64, figure func(usage.Use) *T) string {
	levels := []rune("▁▂▃▄▅▆▇█")
	cells := slices.Repeat([]rune{'·'}, historyLength)
	for i, use := range history {
		if value := figure(use); value != nil && scale > 0 {
			share := min(float64(*value)/scale, 1)
			cells[historyLength-len(history)+i] = levels[int(share*float64(len(levels)-1))]
		}
	}
	return string(cells)
}

func (m *model) badges(e entry) string {
	var badges []string
	for _, concern := range m.concernsAbout(e) {
		badges = append(badges, paint(failure, concern))
	}
	if len(badges) > 0 && len(m.concerns[e.ID]) > 0 {
		badges[0] = failure.Render("! ") + badges[0]
	}
	if e.Outdated {
		badges = append(badges, paint(warning, "outdated image"))
	}
	report, verified := m.verified[e.ID]
	switch {
	case verified && report.Confined() && report.HasGaps():
		badges = append(badges, paint(warning, "has warnings"))
	case verified && report.Confined():
		badges = append(badges, paint(good, "verified"))
	case verified:
		badges = append(badges, paint(failure, "not confined"))
	case m.source.Cluster == nil:
		badges = append(badges, paint(faint, "not verified"))
	}
	if e.Verdict == sandbox.Other {
		badges = append(badges, paint(faint, "read-only"))
	}
	return " " + strings.Join(badges, " · ") + " "
}
