// Package helper makes the short-lived containers and images that commands need for themselves.
// They are no sandboxes, and each names its process, so that prune can take it if that was killed.
package helper

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

const (
	labelProject = "harness.helper.project"
	labelOwner   = "harness.helper.owner"
	// labelName is the object's own name. A commit inherits the labels but not the name, and so is not taken for ours.
	labelName = "harness.helper.name"
)

// Identity is the name and labels of a new helper.
type Identity struct {
	Name   string
	Labels map[string]string
}

// NewContainer returns the identity of a container for a purpose such as "shell".
func NewContainer(project, purpose string) Identity { return identity(project, "harness-"+purpose+"-") }

// NewImage returns the identity of an image, whose name is its reference.
func NewImage(project, purpose string) Identity { return identity(project, "harness-"+purpose+":") }

func identity(project, prefix string) Identity {
	name := prefix + strings.ToLower(rand.Text()[:12])
	// Without a token the owner is unknown, and the helper goes by its age.
	token, _ := owner.Token(os.Getpid())
	return Identity{Name: name, Labels: map[string]string{labelProject: project, labelOwner: token, labelName: name, sandbox.LabelProject: ""}}
}

// Create makes a container with no network, and returns it with a function that removes it even after an interruption.
func (id Identity) Create(ctx context.Context, api client.APIClient, config container.Config, host container.HostConfig) (string, func() error, error) {
	config.Labels = maps.Clone(id.Labels)
	config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	host.NetworkMode = "none"
	ctx = context.WithoutCancel(ctx)
	remove := func() error { return engine.RemoveContainer(ctx, api, id.Name, true) }
	created, err := engine.Call(ctx, api.ContainerCreate, client.ContainerCreateOptions{Name: id.Name, Config: &config, HostConfig: &host})
	if err != nil {
		return "", nil, fmt.Errorf("creating a container from %s: %w", config.Image, err)
	}
	return created.ID, remove, nil
}

// Output runs a container without capabilities until it ends, removes it, and returns what it printed.
func (id Identity) Output(ctx context.Context, api client.APIClient, config container.Config, host container.HostConfig) (_ string, err error) {
	host.CapDrop, host.SecurityOpt, host.LogConfig = []string{"ALL"}, []string{"no-new-privileges"}, container.LogConfig{Type: "json-file"}
	created, remove, err := id.Create(ctx, api, config, host)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, remove()) }()
	if _, err := engine.CallOn(ctx, api.ContainerStart, created, client.ContainerStartOptions{}); err != nil {
		return "", err
	}
	var out strings.Builder
	err = engine.Logs(ctx, api, &container.InspectResponse{ID: created, Config: &container.Config{}}, client.ContainerLogsOptions{Follow: true}, &out)
	return out.String(), err
}

// Leftover is a helper that its process did not remove.
type Leftover struct {
	ID, Name, Reason string
}

// abandonedAfter is how long a helper that does not run stays when its owner cannot be checked.
const abandonedAfter = time.Hour

func abandoned(labels map[string]string, age time.Duration, running bool) (reason string, yes bool) {
	switch status := owner.Check(labels[labelOwner], age); status.State {
	case sandbox.OwnerDead:
		return "made for a command whose " + status.Reason, true
	case sandbox.OwnerAlive:
		return "", false
	default:
		return fmt.Sprintf("made %s ago for a command that cannot be checked, and not running", units.Age(age)), !running && age > abandonedAfter
	}
}

// Leftovers finds a project's abandoned helper containers, and the helper images that no other container uses.
func Leftovers(ctx context.Context, api client.APIClient, project string, now time.Time) (containers, images []Leftover, err error) {
	listed, err := engine.Containers(ctx, api, labelProject+"="+project)
	if err != nil {
		return nil, nil, err
	}
	used := map[string]bool{}
	for _, c := range listed {
		name := engine.Name(c)
		running := c.State == container.StateRunning || c.State == container.StatePaused
		if reason, yes := abandoned(c.Labels, now.Sub(time.Unix(c.Created, 0)), running); yes && c.Labels[labelName] == name {
			containers = append(containers, Leftover{c.ID, name, reason})
		} else {
			used[c.ImageID] = true
		}
	}
	all, err := engine.Images(ctx, api)
	parents := map[string]bool{}
	for _, image := range all {
		parents[image.ParentID] = true
	}
	for _, image := range all {
		ours := image.Labels[labelProject] == project && len(image.RepoTags) == 1 && image.RepoTags[0] == image.Labels[labelName]
		if !ours || used[image.ID] || parents[image.ID] {
			continue
		}
		if reason, yes := abandoned(image.Labels, now.Sub(time.Unix(image.Created, 0)), false); yes {
			images = append(images, Leftover{image.ID, image.RepoTags[0], reason})
		}
	}
	return containers, images, err
}
