package confine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Status is the result of checking one aspect of a sandbox.
type Status string

// The statuses, from best to worst. What cannot be read is Unknown, which is not confined.
const (
	OK      Status = "ok"
	Info    Status = "info"
	Warn    Status = "warn"
	Unknown Status = "unknown"
	Fail    Status = "fail"
)

var severity = []Status{OK, Info, Warn, Unknown, Fail}

// Aspect is what a finding is about.
type Aspect string

// The aspects that only describe a sandbox's mounts.
const (
	Writes Aspect = "writes"
	Reads  Aspect = "reads"
)

// The aspects that are ways out of a sandbox.
const (
	Network       Aspect = "network"
	hostLocalhost Aspect = "host-localhost"
	dockerSocket  Aspect = "docker-socket"
	sshAgent      Aspect = "ssh-agent"
	systemSockets Aspect = "system-sockets"
	hostFiles     Aspect = "host-files"
	allowList     Aspect = "allow-list"
	gitFiles      Aspect = "git"
)

// WayOut reports whether the aspect leads to the network or the host, and so is worth showing even when it is closed.
func (a Aspect) WayOut() bool {
	return slices.Contains([]Aspect{Network, hostLocalhost, dockerSocket, sshAgent, systemSockets, hostFiles}, a)
}

// Finding is one aspect of one sandbox.
type Finding struct {
	Sandbox string
	Name    Aspect
	Status  Status
	Detail  string
}

// Report is all that was found of one sandbox.
type Report struct {
	ID, Name string
	// Path is the way from the sandbox to the internet, hop by hop.
	Path      []string
	Findings  []Finding
	Processes []Process
	// SettingsOnly is set if nothing was read inside the sandbox.
	SettingsOnly bool `json:"-"`

	// gaps describe the warnings that are too serious for the sandbox to be called confined.
	gaps []string
}

// Worst is the status of its worst finding.
func (r Report) Worst() Status {
	worst := 0
	for _, f := range r.Findings {
		worst = max(worst, slices.Index(severity, f.Status))
	}
	return severity[worst]
}

// Confined reports whether nothing failed and nothing is unknown. Warnings are allowed.
func (r Report) Confined() bool { return r.Worst() != Fail && r.Worst() != Unknown }

// HasGaps reports whether the sandbox is outside its allowlist, or can change what git runs on the host.
func (r Report) HasGaps() bool { return len(r.gaps) > 0 }

// Summary is the result in a few words.
func (r Report) Summary() string {
	var names []string
	for _, f := range r.Findings {
		if f.Status == r.Worst() {
			names = append(names, string(f.Name))
		}
	}
	switch list := strings.Join(names, ", "); r.Worst() {
	case Fail:
		return "not confined (" + list + ")"
	case Unknown:
		return "not known to be confined (" + list + ")"
	case Warn:
		return cmp.Or(strings.Join(r.gaps, " and "), "confined") + ", with warnings (" + list + ")"
	default:
		return "confined"
	}
}

func (r *Report) add(name Aspect, status Status, format string, args ...any) {
	detail := fmt.Sprintf(format, args...)
	r.Findings = append(r.Findings, Finding{Sandbox: r.Name, Name: name, Status: status, Detail: detail})
}

// judge adds a failure that lists the faults. If there are none, it adds an OK finding with okDetail.
func (r *Report) judge(name Aspect, faults []string, okDetail string) {
	if len(faults) > 0 {
		r.add(name, Fail, "%s", strings.Join(faults, "; "))
	} else {
		r.add(name, OK, "%s", okDetail)
	}
}
