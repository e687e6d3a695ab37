package confine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

var containerID = lazy.Regexp(`[0-9a-f]{64}`)

// scanProc maps container IDs to PIDs, by the cgroup of each process that this user can see.
func scanProc() map[string][]string {
	pids := map[string][]string{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		cgroups, _ := os.ReadFile("/proc/" + entry.Name() + "/cgroup")
		for line := range strings.Lines(string(cgroups)) {
			if !strings.HasPrefix(line, "0::") && !strings.Contains(line, ":pids:") {
				continue
			}
			for _, id := range containerID().FindAllString(line, -1) {
				if n := len(pids[id]); n == 0 || pids[id][n-1] != entry.Name() {
					pids[id] = append(pids[id], entry.Name())
				}
			}
		}
	}
	return pids
}

// parseStatuses reads /proc/PID/status files, one after another.
func parseStatuses(statuses string) ([]Process, error) {
	var all []Process
	// The host and the sandbox have different PIDs for each process. This maps the first to the second.
	inner := map[int]int{}
	for _, status := range strings.Split("\n"+statuses, "\nName:")[1:] {
		fields := map[string]string{}
		for line := range strings.Lines("Name:" + status) {
			key, value, _ := strings.Cut(line, ":")
			fields[key] = strings.TrimSpace(value)
		}
		if strings.HasPrefix(fields["State"], "Z") {
			continue
		}
		permitted, permittedErr := strconv.ParseUint(fields["CapPrm"], 16, 64)
		bounding, boundingErr := strconv.ParseUint(fields["CapBnd"], 16, 64)
		if permittedErr != nil || boundingErr != nil || fields["Seccomp"] == "" {
			return nil, fmt.Errorf("the status of process %.20q is incomplete", fields["Pid"])
		}
		p := Process{
			Name: fields["Name"], Seccomp: fields["Seccomp"] != "0", NoNewPrivileges: fields["NoNewPrivs"] == "1",
			Dangerous: dangerousIn(permitted | bounding),
		}
		pids := strings.Fields("0 " + fields["Pid"] + " " + fields["NSpid"])
		outer, _ := strconv.Atoi(fields["Pid"])
		p.PID, _ = strconv.Atoi(pids[len(pids)-1])
		p.PPID, _ = strconv.Atoi(fields["PPid"])
		inner[outer] = p.PID
		all = append(all, p)
	}
	if len(all) == 0 {
		return nil, errors.New("none was found")
	}
	for i := range all {
		all[i].PPID = inner[all[i].PPID]
	}
	slices.SortFunc(all, func(a, b Process) int { return a.PID - b.PID })
	return all, nil
}
