package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Process is what the kernel says about one process. A privileged exec can have more rights than its container.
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
	faults := slices.Concat(
		when(!p.Seccomp, "no seccomp filter"),
		when(len(p.Dangerous) > 0, "capabilities "+text.ShortList(p.Dangerous)),
	)
	return strings.Join(faults, " and ")
}

func (v verifier) processes(ctx context.Context, r *Report, s containers.Sandbox) {
	const name = "processes"
	if err := s.CheckSharesKernel(); err != nil {
		r.add(name, Warn, "they are not checked, because %v", err)
		return
	}
	all, err := v.readStartedProcesses(ctx, s)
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
		r.add(name, Fail, "%s", text.ShortList(faults))
	case canGain > 0:
		r.add(name, Warn, "%d of %s can gain privileges from a setuid program (no-new-privileges is off)", canGain, count)
	default:
		r.add(name, OK, "%s, each under seccomp and no-new-privileges, with no dangerous capability", count)
	}
}

var errExecStarting = errors.New("an exec is starting")

// readStartedProcesses waits up to a second for execs that are starting. For a moment, such a process is still runc,
// which has not yet dropped its privileges. One that stays like that is reported as it is.
func (v verifier) readStartedProcesses(ctx context.Context, s containers.Sandbox) ([]Process, error) {
	const tries, delay = 6, 200 * time.Millisecond
	read := func() ([]Process, error) {
		all, err := v.readProcesses(ctx, s)
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		if slices.ContainsFunc(all, func(p Process) bool { return strings.HasPrefix(p.Name, "runc:") }) {
			return all, errExecStarting
		}
		return all, nil
	}
	all, err := backoff.Retry(ctx, read, backoff.WithBackOff(backoff.NewConstantBackOff(delay)), backoff.WithMaxTries(tries))
	if errors.Is(err, errExecStarting) {
		return all, nil
	}
	return all, err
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
		return nil, errors.New("that needs a command to be run in the sandbox, which does not belong to this project")
	}
	out, err := engine.Script{Text: statusScript}.Output(ctx, v.api, s.ID)
	if err != nil {
		return nil, err
	}
	return parseStatuses(out)
}
