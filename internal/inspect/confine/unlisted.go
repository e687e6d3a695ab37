package confine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/sandbox"
)

// unlisted has the settings that Podman leaves out of its description of a container.
type unlisted struct{ hostIPC, openProc bool }

const (
	// podmanRuntime is what Podman calls the runtime of every container.
	podmanRuntime = "oci"
	// hostIPCNamespace is the same on every Linux machine.
	hostIPCNamespace = "ipc:[4026531839]"
)

const unlistedScript = `while read -r _ dir _ options _; do
	case $dir:$options in /proc/sys:ro*) echo protected ;; esac
done </proc/mounts
readlink /proc/self/ns/ipc`

// readUnlisted looks inside a sandbox on Podman. On Docker, there is nothing to add to the settings.
func (v verifier) readUnlisted(ctx context.Context, s containers.Sandbox) (unlisted, error) {
	if s.Details.HostConfig.Runtime != podmanRuntime {
		return unlisted{}, nil
	}
	if v.SettingsOnly || s.State != sandbox.StateRunning || !s.BelongsTo(v.Project) {
		return unlisted{}, errors.New("the engine does not list this setting, and no command was run in the sandbox to find it out")
	}
	out, err := engine.Script{Text: unlistedScript}.Output(ctx, v.api, s.ID)
	if err != nil {
		return unlisted{}, fmt.Errorf("the engine does not list this setting, and it cannot be read in the sandbox: %w", err)
	}
	return unlisted{hostIPC: strings.Contains(out, hostIPCNamespace), openProc: !strings.Contains(out, "protected")}, nil
}
