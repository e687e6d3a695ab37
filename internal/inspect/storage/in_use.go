package storage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// ownersScript prints "PID UID:GID" for each process except itself.
const ownersScript = `for dir in /proc/[0-9]*; do
	[ "$dir" = "/proc/$$" ] || { owner=$(stat -c %u:%g "$dir") && echo "${dir#/proc/} $owner"; }
done 2>/dev/null; true`

// openScript takes PIDs, and prints the inode number of each file that those processes have open or mapped.
// It prints "denied PID" for a process that is alive but whose files it may not see.
const openScript = `for pid; do
	if stat -L -c %i "/proc/$pid/cwd" "/proc/$pid/exe"; then
		stat -L -c %i "/proc/$pid/fd/"*
		while read -r _ _ _ _ number _; do echo "$number"; done <"/proc/$pid/maps"
	elif read -r state <"/proc/$pid/stat"; then
		case ${state##*) } in [ZX]*) ;; *) echo "denied $pid" ;; esac
	fi
done 2>/dev/null; true`

// openInodes returns the inode numbers of the files that a sandbox's processes have open.
// It runs a script as each of their users, because root in a container may not look into other users' processes.
// The numbers of different file systems are not told apart. At worst, that keeps a file that could have been removed.
func openInodes(ctx context.Context, api client.APIClient, id string) (map[uint64]bool, error) {
	out, err := engine.Script{Text: ownersScript, User: rootUser}.Output(ctx, api, id)
	if err != nil {
		return nil, err
	}
	pidsByUser := map[string][]string{}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 2 {
			pidsByUser[fields[1]] = append(pidsByUser[fields[1]], fields[0])
		}
	}
	if len(pidsByUser) == 0 {
		return nil, errors.New("its processes cannot be listed")
	}
	open := map[uint64]bool{}
	for _, user := range slices.Sorted(maps.Keys(pidsByUser)) {
		out, err := engine.Script{Text: openScript, Args: pidsByUser[user], User: user}.Output(ctx, api, id)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(out) {
			if pid, denied := strings.CutPrefix(line, "denied "); denied {
				return nil, fmt.Errorf("process %s does not show its open files", strings.TrimSpace(pid))
			}
			if number, err := strconv.ParseUint(strings.TrimSpace(line), 10, 64); err == nil {
				open[number] = true
			}
		}
	}
	return open, nil
}

// sharedVolumes returns the names of the volumes that other containers mount.
// Nothing in this sandbox shows which of their files those containers need.
func sharedVolumes(ctx context.Context, api client.APIClient, id string) (map[string]bool, error) {
	all, err := engine.Containers(ctx, api)
	shared := map[string]bool{}
	for _, c := range all {
		for _, m := range c.Mounts {
			shared[m.Name] = shared[m.Name] || c.ID != id
		}
	}
	return shared, err
}
