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

// ownersScript prints each process with its user and group.
const ownersScript = `for dir in /proc/[0-9]*; do
	[ "$dir" = "/proc/$$" ] || { owner=$(stat -c %u:%g "$dir") && echo "${dir#/proc/} $owner"; }
done 2>/dev/null; true`

// openScript prints the inode of all that some processes hold, and "denied" for one that is alive but hides them.
const openScript = `for pid; do
	if stat -L -c %i "/proc/$pid/cwd" "/proc/$pid/exe"; then
		stat -L -c %i "/proc/$pid/fd/"*
		while read -r _ _ _ _ number _; do echo "$number"; done <"/proc/$pid/maps"
	elif read -r state <"/proc/$pid/stat"; then
		case ${state##*) } in [ZX]*) ;; *) echo "denied $pid" ;; esac
	fi
done 2>/dev/null; true`

// openInodes returns what a sandbox's processes hold open. It asks as each of their users, because root
// in a container may not look into another's process. Devices are left out, which at worst keeps a file too many.
func openInodes(ctx context.Context, api client.APIClient, id string) (map[uint64]bool, error) {
	out, err := engine.Script{Text: ownersScript, User: "0"}.Output(ctx, api, id)
	if err != nil {
		return nil, err
	}
	byUser := map[string][]string{}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 2 {
			byUser[fields[1]] = append(byUser[fields[1]], fields[0])
		}
	}
	if len(byUser) == 0 {
		return nil, errors.New("its processes cannot be listed")
	}
	open := map[uint64]bool{}
	for _, user := range slices.Sorted(maps.Keys(byUser)) {
		if out, err = (engine.Script{Text: openScript, Args: byUser[user], User: user}).Output(ctx, api, id); err != nil {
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

// sharedVolumes names the volumes that another container has too. What their files are to that one cannot be seen from here.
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
