// Package probe starts a short-lived container to see which limits the kernel enforces and how much disk is free.
package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/limits"
)

// Reading is what a container saw.
type Reading struct {
	// Enforced are the limits in the files of its cgroup.
	Enforced limits.Caps
	// Swaps is set if it may swap beyond its memory limit.
	Swaps bool

	// root is the container's own file system, and data is the one on which the engine keeps the container's settings.
	// Both are nil if the image has no df.
	root, data *Disk
}

// ErrNoImage is the error of a project that has nothing to run a probe in.
var ErrNoImage = errors.New("the project has no built image with a shell, which is needed to start a test container")

// script starts no process before its last line, so that it works under any process limit.
// The engine mounts /etc/hostname from its own data directory.
const script = `cd /sys/fs/cgroup
for file in cpu.max memory.max memory.swap.max pids.max cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us \
	memory/memory.limit_in_bytes memory/memory.memsw.limit_in_bytes pids/pids.max; do
	[ -r "$file" ] && read -r value <"$file" && echo "$file $value"
done
echo "probe done"
exec df -Pk / /etc/hostname`

// Run starts a container with the limits, from the first of the images that exists and has a shell.
func Run(
	ctx context.Context, api client.APIClient, project string, images []string, wanted limits.Caps,
) (Reading, error) {
	return withFirstImage(images, func(image string) (Reading, error) {
		out, err := helper.NewContainer(project, "doctor").Output(ctx, api,
			container.Config{Image: image, Entrypoint: []string{"sh", "-c", script}, User: nobody, WorkingDir: "/"},
			container.HostConfig{Resources: wanted.Resources()})
		if err != nil {
			return Reading{}, err
		}
		return parse(out)
	})
}

const nobody = "65534"

// withFirstImage passes over the images that do not exist or have no shell.
func withFirstImage[T any](images []string, use func(image string) (T, error)) (result T, _ error) {
	for _, image := range images {
		result, err := use(image)
		if err == nil || !errdefs.IsNotFound(err) && !strings.Contains(err.Error(), "executable file not found") {
			return result, err
		}
	}
	return result, ErrNoImage
}

func parse(out string) (Reading, error) {
	r := Reading{Enforced: limits.Caps{}}
	files := map[string][]string{}
	for line := range strings.Lines(out) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 6 && strings.HasSuffix(fields[len(fields)-2], "%"):
			// This is a line from df: NAME TOTAL USED FREE PERCENT PATH, with sizes in KiB.
			seen := &Disk{Total: number(fields[len(fields)-5:]) << 10, Free: number(fields[len(fields)-3:]) << 10}
			switch {
			// gVisor calls a container's root endless.
			case seen.Total <= 0:
			case fields[len(fields)-1] == "/":
				r.root = seen
			// Podman keeps a container's settings in memory.
			case fields[0] != "tmpfs":
				r.data = seen
			}
		case len(fields) > 1:
			files[fields[0]] = fields[1:]
		}
	}
	if files["probe"] == nil {
		return r, fmt.Errorf("the probe did not finish: %.200s", strings.TrimSpace(out))
	}
	quota, period := number(files["cpu/cpu.cfs_quota_us"]), number(files["cpu/cpu.cfs_period_us"])
	if v2 := files["cpu.max"]; len(v2) == 2 {
		quota, period = number(v2), number(v2[1:])
	}
	if period > 0 {
		r.Enforced[limits.CPUs] = quota * units.NanoPerCPU / period
	}
	r.Enforced[limits.Memory] = max(number(files["memory.max"]), number(files["memory/memory.limit_in_bytes"]))
	r.Enforced[limits.PIDs] = max(number(files["pids.max"]), number(files["pids/pids.max"]))
	noSwapV2 := slices.Equal(files["memory.swap.max"], []string{"0"})
	noSwapV1 := number(files["memory/memory.memsw.limit_in_bytes"]) == r.Enforced[limits.Memory]
	r.Swaps = !noSwapV1 && !noSwapV2
	return r, nil
}

// number reads the first field. Every way of saying "no limit" gives zero.
func number(fields []string) int64 {
	if len(fields) == 0 {
		return 0
	}
	n, err := strconv.ParseInt(fields[0], 10, 53)
	if err != nil {
		return 0
	}
	return max(n, 0)
}
