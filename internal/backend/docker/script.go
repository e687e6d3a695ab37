package docker

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/sandbox"
)

// This file has what is common to the helper containers that run git for a sandbox.

// scriptLimits are not the sandbox's own, which may be too low for git. The scratch directory of a reading is in
// memory, and has to hold the largest work twice: as objects, and as a pack.
var scriptLimits = sandbox.Limits{MemoryBytes: 2 << 30, PIDs: 512}

// scriptConfig runs a script in a sandbox's image. Of the sandbox's variables, it passes on only the one to find git by.
func scriptConfig(of *container.InspectResponse, script string, args []string) container.Config {
	config := container.Config{Image: of.Image, WorkingDir: "/", Entrypoint: append([]string{"sh", "-c", script, "sh"}, args...)}
	for _, variable := range of.Config.Env {
		if strings.HasPrefix(variable, "PATH=") {
			config.Env = append(config.Env, variable)
		}
	}
	return config
}

func scriptHostConfig(of *container.InspectResponse) container.HostConfig {
	return container.HostConfig{
		Resources: containers.Resources(scriptLimits), Runtime: of.HostConfig.Runtime,
		CapDrop: []string{"ALL"}, CapAdd: []string{"DAC_OVERRIDE"}, SecurityOpt: []string{"no-new-privileges"},
		LogConfig: container.LogConfig{Type: "none"},
	}
}

// emptyVolume hides what the image has in a directory.
func emptyVolume(dir string) mount.Mount {
	return mount.Mount{Type: mount.TypeVolume, Target: dir, VolumeOptions: &mount.VolumeOptions{NoCopy: true}}
}

func runScript(ctx context.Context, api client.APIClient, id string, stdout io.Writer) error {
	stderr, code, err := engine.RunAttached(ctx, api, id, stdout)
	if err != nil && strings.Contains(err.Error(), `exec: "sh"`) {
		return backend.ErrNoGit
	}
	return cmp.Or(err, backend.ScriptError(code, stderr))
}
