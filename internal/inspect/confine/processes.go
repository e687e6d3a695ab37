package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Process is the kernel's word on one process, which a privileged exec makes differ from its container's settings.
type Process struct {
	// PID is as the sandbox sees it.
	PID, PPID       int
	Name            string
	Seccomp         bool
	NoNewPrivileges bool
	// Dangerous lists the dangerous capabilities that it has or can gain.
	Dangerous []string
}

// Fault says why the process is not confined, and is empty if it is.
func (p Process) Fault() string {
	return strings.Join(slices.Concat(when(!p.Seccomp, "no seccomp filter"), when(len(p.Dangerous) > 0, "capabilities "+text.Some(p.Dangerous))), " and ")
}

func (v verifier) processes(ctx context.Context, r *Report, s containers.Sandbox) {
	const name = "processes"
	all, err := v.readProcesses(ctx, s)
	// For a moment an exec is the runtime, which has not yet dropped its privileges.
	for try := 0; try < 5 && slices.ContainsFunc(all, func(p Process) bool { return strings.HasPrefix(p.Name, "runc:") }); try++ {
		if err = parallel.Sleep(ctx, 200*time.Millisecond); err == nil {
			all, err = v.readProcesses(ctx, s)
		}
	}
	if err != nil {
		r.add(name, Unknown, "they cannot be read: %v", err)
		return
	}
	r.Processes = all
	var faults []string
	canGain := 0
	for _, p := range all {
		faults = append(faults, when(p.Fault() != "", fmt.Sprintf("%s (pid %d) has %s", p.Name, p.PID, p.Fault()))...)
		if !p.NoNewPrivileges {
			canGain++
		}
	}
	switch count := text.Count(len(all), "process"); {
	case len(faults) > 0:
		r.add(name, Fail, "%s", text.Some(faults))
	case canGain > 0:
		r.add(name, Warn, "%d of %s can gain privileges from a setuid program (no-new-privileges is off)", canGain, count)
	default:
		r.add(name, OK, "%s, each under seccomp and no-new-privileges, with no dangerous capability", count)
	}
}

// statusScript uses only the shell's own commands, and leaves itself out.
const statusScript = `for dir in /proc/[0-9]*; do
	[ "$dir" = "/proc/$$" ] && continue
	while IFS= read -r line; do
		case $line in Name:* | State:* | Pid:* | PPid:* | Cap* | NoNewPrivs:* | Seccomp:*) printf '%s\n' "$line" ;; esac
	done <"$dir/status"
done 2>/dev/null; true`

// readProcesses prefers this machine's /proc, which needs no shell and which the sandbox cannot falsify.
func (v verifier) readProcesses(ctx context.Context, s containers.Sandbox) ([]Process, error) {
	var statuses strings.Builder
	if v.host.IsLocal(v.api) {
		for _, pid := range v.localPIDs()[s.ID] {
			status, _ := os.ReadFile("/proc/" + pid + "/status")
			statuses.Write(status)
		}
	}
	if all, err := parseStatuses(statuses.String()); err == nil && len(all) >= 1+s.Execs {
		return all, nil
	}
	if !s.BelongsTo(v.Project) {
		return nil, errors.New("another's sandbox is only ever read, so nothing is run in it")
	}
	out, err := engine.Script{Text: statusScript}.Output(ctx, v.api, s.ID)
	if err != nil {
		return nil, err
	}
	return parseStatuses(out)
}
