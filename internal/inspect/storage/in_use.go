package storage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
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
// Between two NULs, it prints "PID PATH" for each working directory. The dot keeps a newline at the end of that path.
// It prints "denied PID" for a process that is alive but whose files it may not see.
const openScript = `command -v readlink >/dev/null || exit 127
for pid; do
	if stat -L -c %i "/proc/$pid/cwd" "/proc/$pid/exe" && dir=$(readlink "/proc/$pid/cwd" && echo .); then
		printf '\0%s %s\0' "$pid" "${dir%??}"
		stat -L -c %i "/proc/$pid/fd/"*
		while read -r _ _ _ _ number _; do echo "$number"; done <"/proc/$pid/maps"
	elif read -r state <"/proc/$pid/stat"; then
		case ${state##*) } in [ZX]*) ;; *) echo "denied $pid" ;; esac
	fi
done 2>/dev/null; true`

// inUse is what a sandbox's processes are using.
type inUse struct {
	// inodes are the numbers of the open files. Those of different file systems are not told apart.
	// At worst, that keeps a file that could have been removed.
	inodes   map[uint64]bool
	workdirs []processDir
}

// processDir is the working directory of a process.
type processDir struct{ pid, path string }

// readInUse runs a script as each user that has a process,
// because root in a container may not look into other users' processes.
func readInUse(ctx context.Context, api client.APIClient, id string) (*inUse, error) {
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
	used := &inUse{inodes: map[uint64]bool{}}
	for _, user := range slices.Sorted(maps.Keys(pidsByUser)) {
		out, err := engine.Script{Text: openScript, Args: pidsByUser[user], User: user}.Output(ctx, api, id)
		if err != nil {
			return nil, err
		}
		if err := used.add(out); err != nil {
			return nil, err
		}
	}
	return used, nil
}

// add reads what openScript prints.
func (u *inUse) add(out string) error {
	for i, part := range strings.Split(out, "\x00") {
		read := u.addInodes
		if i%2 == 1 {
			read = u.addWorkdir
		}
		if err := read(part); err != nil {
			return err
		}
	}
	return nil
}

func (u *inUse) addInodes(lines string) error {
	for line := range strings.Lines(lines) {
		if pid, denied := strings.CutPrefix(line, "denied "); denied {
			return fmt.Errorf("process %s does not show its open files", strings.TrimSpace(pid))
		}
		if number, err := strconv.ParseUint(strings.TrimSpace(line), 10, 64); err == nil {
			u.inodes[number] = true
		}
	}
	return nil
}

func (u *inUse) addWorkdir(record string) error {
	pid, dir, _ := strings.Cut(record, " ")
	if !path.IsAbs(dir) || len(dir) > maxPath {
		return fmt.Errorf("process %.20s does not show its working directory", pid)
	}
	u.workdirs = append(u.workdirs, processDir{pid, path.Clean(dir)})
	return nil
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
