package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/doctor"
	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/inspect/confine"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/limits"
)

// details is what the details page shows.
type details struct {
	entry
	report   confine.Report
	refusals []refusal.Refusal
	logs     []string
}

func (s *source) details(p loadedProject, e entry) (page, error) {
	d := details{entry: e}
	var err error
	if d.report, d.Sandbox, err = s.report(p, e); err != nil {
		return page{}, err
	}
	if s.Cluster == nil {
		d.refusals, err = egress.RefusalsOf(s.ctx, s.API, p.client.Project(), d.Sandbox, p.RefusalStore())
	}
	if err != nil {
		d.refusals = append(d.refusals, refusal.Refusal{Host: "unknown", Reason: err.Error()})
	}
	if d.logs, err = p.client.Logs(s.ctx, d.ID, 10); err != nil {
		d.logs = []string{"The log cannot be read: " + err.Error()}
	}
	return page{lines: d.lines()}, nil
}

func (d details) lines() []string {
	var reach, mounts, refused, logs []string
	for _, f := range d.report.Findings {
		status := paint(statusStyles[string(f.Status)], fmt.Sprintf("%-8s", f.Status))
		line := status + plain(fmt.Sprintf("%-16s%s", f.Name, f.Detail))
		switch {
		case f.Name == confine.Writes || f.Name == confine.Reads:
			mounts = append(mounts, plain(string(f.Name)+" "+f.Detail))
		case f.Status != confine.OK || f.Name.WayOut():
			reach = append(reach, line)
		}
	}
	for _, r := range d.refusals {
		refused = append(refused, plain(fmt.Sprintf("%4d × %s  %s  %s", r.Count, r.Endpoint(), r.Program, r.Reason)))
	}
	for _, line := range d.logs {
		logs = append(logs, plain(line))
	}
	inside := section("Node", []string{plain(cmp.Or(d.Node, "none yet"))})
	if d.report.Path != nil || d.report.Findings != nil {
		inside = slices.Concat(
			section("What it can reach: "+strings.Join(d.report.Path, " → "), reach),
			section("Processes", processTree(d.report.Processes, 0, 0)),
			section("Mounts", mounts),
			section("Refused requests", refused),
		)
	}
	return slices.Concat(
		[]string{paint(verdictStyles[d.Verdict], string(d.Verdict)) + plain(": "+d.Reason)},
		inside,
		section("Last log lines", logs),
		section("Last error", d.lastError()),
	)
}

func processTree(all []confine.Process, parent, depth int) []string {
	var lines []string
	for _, p := range all {
		// The depth is limited, because the list comes from inside the sandbox and may contain a cycle.
		if p.PPID != parent || p.PID == parent || depth > len(all) {
			continue
		}
		verdict := paint(statusStyles["ok"], "confined")
		if p.Fault() != "" {
			verdict = paint(failure, "not confined: "+p.Fault())
		}
		lines = append(lines, plain(fmt.Sprintf("%6d  %-24s", p.PID, output.TreeIndent(depth)+p.Name))+verdict)
		lines = append(lines, processTree(all, p.PID, depth+1)...)
	}
	return lines
}

func (d details) lastError() []string {
	var lines []string
	if d.Details != nil && d.Details.State.Error != "" {
		lines = append(lines, paint(failure, d.Details.State.Error))
	}
	if d.OOMKilled {
		lines = append(lines, paint(failure, "a process was killed because it ran out of memory"))
	}
	if d.Exited() && d.ExitCode != 0 {
		lines = append(lines, paint(failure, fmt.Sprintf("exited with code %d", d.ExitCode)))
	}
	return lines
}

// compareSettings shows each setting of a sandbox beside the value that a new sandbox would get.
func (s *source) compareSettings(p loadedProject, e entry) (page, error) {
	_, current, err := s.reread(p, e)
	report, limitsErr := p.client.Limits(s.ctx)
	if err = cmp.Or(err, limitsErr); err != nil {
		return page{}, err
	}
	var lines []string
	compare := func(what, has, hasSource, next, nextSource string) {
		lines = append(lines,
			settingLine(what, "now", has, hasSource), settingLine("", "next run", next, nextSource))
	}
	nextImage, _, _ := p.SandboxImage("")
	compare("image", current.Image, created, nextImage, p.Source("sandboxes.image"))
	for _, r := range limits.Resources() {
		hasSource, nextSource := "in force now", report.Source(r, p.Source("limits."+string(r)))
		isOwnLimit := func(c limits.Sandbox) bool { return c.ID == current.ID && slices.Contains(c.ByName, r) }
		if slices.ContainsFunc(report.Sandboxes, isOwnLimit) {
			hasSource = "set for this sandbox"
		}
		has := limits.OfLimits(current.Limits)[r]
		compare(string(r), r.Format(has), hasSource, r.Format(report.Caps[r]), nextSource)
	}
	compare("environment", strings.Join(current.EnvNames, ", "), created+", with its image's",
		strings.Join(p.Sandboxes.EnvFor(current.Role()), ", "), p.Source("sandboxes.env"))
	if s.Cluster == nil {
		has, hasSource, next, err := s.compareNetwork(p, current)
		if err != nil {
			return page{}, err
		}
		compare("network", has, hasSource, next, p.Source("network.allow"))
	}
	var mounts []string
	for _, m := range current.Mounts {
		mounts = append(mounts, m.Destination)
	}
	profile := p.Sandboxes.ProfileFor(current.Role())
	nextMounts := slices.Concat(profile.Mounts, profile.Caches)
	if p.Sandboxes.Workspace != config.WorkspaceNone {
		nextMounts = append(nextMounts, "the workspace ("+string(p.Sandboxes.Workspace)+")")
	}
	compare("mounts", strings.Join(mounts, ", "), created, strings.Join(nextMounts, ", "), "harness.yaml")
	compare("ports", current.Ports.String(), "published now", strings.Join(profile.Ports, ", "), p.Source("sandboxes.ports"))
	orNone := func(timeout time.Duration) string {
		if timeout == 0 {
			return ""
		}
		return units.Duration(timeout)
	}
	compare("timeout", orNone(current.Timeout), created, orNone(profile.Timeout), p.Source("sandboxes.timeout"))
	return page{lines: lines}, nil
}

// created is the source of a setting that never changes.
const created = "as it was created"

func (s *source) compareNetwork(p loadedProject, current containers.Sandbox) (has, hasSource, next string, _ error) {
	state, err := egress.Read(s.ctx, s.API, current.Project())
	if err != nil {
		return "", "", "", err
	}
	has, hasSource, next = "network "+string(current.Details.HostConfig.NetworkMode), created, "any host"
	if mode := current.Details.HostConfig.NetworkMode; mode.IsDefault() || mode == "bridge" {
		has = next
	}
	if standing, allowed := state.Standing(current, p.Network.For(current.Role()).Allow); allowed != nil {
		has, hasSource = "allows "+allowed.Describe(), string(standing)
	}
	if allowed := p.Network.For(current.Role()).Allow; allowed != nil {
		next = "allows " + allowed.Describe()
	}
	return has, hasSource, next, nil
}

func settingLine(setting, when, value, origin string) string {
	return paint(bold, fmt.Sprintf("%-13s", setting)) + paint(faint, fmt.Sprintf("%-10s", when)) +
		plain(cmp.Or(value, "none")) + paint(faint, "  ("+origin+")")
}

func (s *source) images(p loadedProject) (page, error) {
	if s.Cluster != nil {
		return page{lines: []string{`A cluster pulls its images from their registry. "docker harness images build --push" puts them there.`}}, nil
	}
	listed, err := images.List(s.ctx, s.API, p.ImageProject(), images.Policy{MinAge: p.Sandboxes.MinAge})
	if len(listed) == 0 && len(p.Images) == 0 {
		return page{lines: []string{"The project builds no images. \"docker harness init\" adds one."}}, err
	}
	if len(listed) == 0 {
		return page{lines: []string{"The project has no images yet. Press b to build them."}}, err
	}
	rows := [][]string{{"IMAGE", "SIZE", "VERDICT", "REASON"}}
	for _, image := range listed {
		rows = append(rows, []string{image.Title(), units.Disk(image.SizeBytes), string(image.Verdict), image.Reason})
	}
	return page{lines: table(rows)}, err
}

func (s *source) doctor(p loadedProject) (page, error) {
	var lines []string
	results := slices.Collect(p.client.Doctor(s.ctx, harness.DoctorOptions{}))
	for _, r := range results {
		status := paint(statusStyles[string(r.Status)], fmt.Sprintf("%-6s", r.Status))
		lines = append(lines, status+plain(fmt.Sprintf("%-18s  %s", r.Name, r.Detail)))
		if r.Fix != "" {
			lines = append(lines, strings.Repeat(" ", 26)+bold.Render("fix: ")+plain(r.Fix))
		}
	}
	return page{lines: append([]string{bold.Render(doctor.Summary(results)), ""}, lines...)}, nil
}
