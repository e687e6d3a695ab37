// Package helper creates the short-lived containers and images that commands need for their own work.
//
// A helper is not a sandbox. Its labels name the process that created it,
// so that prune can remove it if that process was killed before it could clean up.
package helper

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

const (
	labelProject = engine.LabelHelperProject
	labelOwner   = "harness.helper.owner"
	// labelName repeats the helper's name. A commit inherits the labels but not the name, so it is not taken for a helper.
	labelName = "harness.helper.name"
	// labelVolumes names the anonymous volumes of a new sandbox that the helper fills.
	labelVolumes = "harness.helper.volumes"
)

// Identity is the name and labels of a new helper.
type Identity struct {
	Name   string
	Labels map[string]string
}

// NewContainer returns the identity of a container for a purpose such as "shell".
func NewContainer(project, purpose string) Identity {
	return identity(project, "harness-"+purpose+"-")
}

// NewImage returns the identity of an image, whose name is its reference.
func NewImage(project, purpose string) Identity { return identity(project, "harness-"+purpose+":") }

func identity(project, prefix string) Identity {
	name := prefix + strings.ToLower(rand.Text()[:12])
	// Without a token the owner is unknown, and a leftover helper is removed once it is old enough.
	token, _ := owner.Token(os.Getpid())
	return Identity{Name: name, Labels: map[string]string{
		labelProject: project, labelOwner: token, labelName: name, labelVolumes: "",
		// A helper is not a sandbox, even if its image has this label.
		sandbox.LabelProject: "",
	}}
}

// Filling records that the helper has a new sandbox's anonymous volumes. If it is left behind, it keeps them from being
// removed with that sandbox, so they are removed with the helper instead.
func (id Identity) Filling(volumes []string) Identity {
	id.Labels[labelVolumes] = strings.Join(volumes, " ")
	return id
}

// Create creates a container, which has no network unless host names one. It returns the container's ID, and a function that removes it.
// That function works even after ctx is cancelled.
func (id Identity) Create(
	ctx context.Context, api client.APIClient, config container.Config, host container.HostConfig,
) (string, func() error, error) {
	config.Labels = maps.Clone(id.Labels)
	config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	host.NetworkMode = cmp.Or(host.NetworkMode, "none")
	ctx = context.WithoutCancel(ctx)
	remove := func() error { return engine.RemoveContainer(ctx, api, id.Name, true) }
	options := client.ContainerCreateOptions{Name: id.Name, Config: &config, HostConfig: &host}
	created, err := engine.Call(ctx, api.ContainerCreate, options)
	if err != nil {
		// If only the answer was lost, the container exists and holds its image. A prune takes it if this fails too.
		if !errdefs.IsNotFound(err) {
			_ = remove()
		}
		return "", nil, fmt.Errorf("creating a container from %s: %w", config.Image, err)
	}
	return created.ID, remove, nil
}

// Output runs a container with only the capabilities that host adds until it exits, removes it, and returns what it printed.
func (id Identity) Output(
	ctx context.Context, api client.APIClient, config container.Config, host container.HostConfig,
) (_ string, err error) {
	host.CapDrop, host.SecurityOpt = []string{"ALL"}, []string{"no-new-privileges"}
	// The engine's default logging driver may be one whose logs cannot be read back.
	host.LogConfig = container.LogConfig{Type: "json-file"}
	created, remove, err := id.Create(ctx, api, config, host)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, remove()) }()
	if _, err := engine.CallOn(ctx, api.ContainerStart, created, client.ContainerStartOptions{}); err != nil {
		return "", err
	}
	var out strings.Builder
	details := &container.InspectResponse{ID: created, Config: &container.Config{}}
	err = engine.Logs(ctx, api, details, client.ContainerLogsOptions{Follow: true}, &out)
	return out.String(), err
}
