package engine

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// Candidates lists the paths at which a container with this environment would look for a program.
func Candidates(env []string, program string) []string {
	if strings.Contains(program, "/") {
		return []string{path.Join("/", program)}
	}
	search := "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	var paths []string
	for dir := range strings.SplitSeq(search, ":") {
		paths = append(paths, path.Join("/", dir, program))
	}
	return paths
}

// FindProgram returns the path of the first of these programs that a container has, or "".
// It runs nothing, so the container needs no shell and does not have to be running.
func FindProgram(
	ctx context.Context, api client.APIClient, c *container.InspectResponse, programs ...string,
) (string, error) {
	for _, program := range programs {
		// Any match is good enough, so the search starts with the last directories, which hold most programs.
		for _, candidate := range slices.Backward(Candidates(c.Config.Env, program)) {
			if found, err := isProgram(ctx, api, c.ID, candidate); found || err != nil {
				return candidate, err
			}
		}
	}
	return "", nil
}

func isProgram(ctx context.Context, api client.APIClient, id, file string) (bool, error) {
	result, err := CallOn(ctx, api.ContainerStatPath, id, client.ContainerStatPathOptions{Path: file})
	// The engine resolves a chain of links in one step.
	if target := result.Stat.LinkTarget; err == nil && target != "" {
		result, err = CallOn(ctx, api.ContainerStatPath, id, client.ContainerStatPathOptions{Path: target})
	}
	if errdefs.IsNotFound(err) {
		return false, nil
	}
	return err == nil && result.Stat.Mode.IsRegular() && result.Stat.Mode&0o111 != 0, err
}
