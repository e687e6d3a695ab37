package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/jsonmessage"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Copy makes a temporary container in which to run a command on a stopped sandbox's files.
// It has the sandbox's environment variables and user, its volumes read-only, and no network.
func Copy(
	ctx context.Context, api client.APIClient, host engine.Host, s containers.Sandbox, command []string, streams backend.Streams,
) (id string, remove func() error, err error) {
	image := helper.NewImage(s.Project(), "shell")
	uninterrupted := context.WithoutCancel(ctx)
	// The claim keeps prune from taking the sandbox while someone looks into it.
	claim := marks.NewClaim(marks.Shell, s.Project(), units.Day)
	claim.Sandbox = s.ID
	expired := slices.DeleteFunc(s.Marks.Of(marks.Shell), func(m marks.Mark) bool { return m.Expired(host.Now()) == "" })
	if claim, err = marks.Put(uninterrupted, engine.Marks(api), claim, expired); err != nil {
		return "", nil, err
	}
	undo := func() error {
		return errors.Join(engine.RemoveImage(uninterrupted, api, image.Name), engine.Marks(api).RemoveMarks(uninterrupted, claim))
	}
	if err := imageOfFiles(ctx, api, host, s, image); err != nil {
		return "", nil, errors.Join(fmt.Errorf("copying its files: %w", err), undo())
	}
	config, original := streamsConfig(streams), s.Details.Config
	config.Entrypoint = command
	config.Image, config.Env, config.User, config.WorkingDir = image.Name, original.Env, original.User, original.WorkingDir
	id, removeContainer, err := helper.NewContainer(s.Project(), "shell").Create(ctx, api, config, container.HostConfig{
		VolumesFrom: []string{s.ID + ":ro"},
		Resources:   containers.Resources(s.Limits),
		SecurityOpt: []string{"no-new-privileges"},
		Init:        new(true),
		LogConfig:   container.LogConfig{Type: "none"},
	})
	if err != nil {
		return "", nil, errors.Join(err, undo())
	}
	return id, func() error { return errors.Join(removeContainer(), undo()) }, nil
}

// imageOfFiles makes an image of a sandbox's files that holds none of its variables' values.
//
// A commit is quick, but the classic store writes the container's whole configuration into the image whatever
// it is told, and the containerd store writes its command. In those cases the files are exported and imported.
func imageOfFiles(ctx context.Context, api client.APIClient, host engine.Host, s containers.Sandbox, image helper.Identity) (err error) {
	command := strings.Join(s.Details.Config.Cmd, " ")
	if host.ContainerdStore() && s.Mask(command) == command && commit(ctx, api, s, image) == nil {
		return nil
	}
	ctx, stream := engine.NewStream(ctx)
	defer func() { err = stream.End(err) }()
	files, err := api.ContainerExport(ctx, s.ID, client.ContainerExportOptions{})
	if err != nil {
		return err
	}
	defer files.Close()
	options := client.ImageImportOptions{}
	for key, value := range image.Labels {
		options.Changes = append(options.Changes, "LABEL "+key+"="+strconv.Quote(value))
	}
	progress, err := api.ImageImport(ctx, client.ImageImportSource{Source: io.TeeReader(files, stream), SourceName: "-"}, image.Name, options)
	if err != nil {
		return err
	}
	defer progress.Close()
	return jsonmessage.DisplayStream(progress, io.Discard)
}

// commit overrides each variable and label with an empty one, since the engine adds back any that is left out.
func commit(ctx context.Context, api client.APIClient, s containers.Sandbox, image helper.Identity) error {
	config := &container.Config{Entrypoint: []string{"true"}, Labels: map[string]string{}, Healthcheck: &container.HealthConfig{Test: []string{"NONE"}}}
	for _, name := range s.EnvNames {
		config.Env = append(config.Env, name+"=")
	}
	for key := range s.Labels {
		config.Labels[key] = ""
	}
	maps.Copy(config.Labels, image.Labels)
	// The engine finishes a commit whose request is cancelled, which would leave the image behind.
	_, err := engine.CallOn(engine.Slow(context.WithoutCancel(ctx)), api.ContainerCommit, s.ID, client.ContainerCommitOptions{Reference: image.Name, Config: config})
	return err
}
