// Package launch makes sandboxes, and sees to them when their command has ended.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/docker-harness/docker-harness/internal/backend/docker/account"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/internal/retire"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/limits"
)

// Spec is a sandbox to make.
type Spec struct {
	Name    string
	ImageID string
	// ImageUser is the user that the image names.
	ImageUser string
	// Platform, if set, chooses among the platforms of the image.
	Platform *ocispec.Platform
	// Config has the image, command, variables, streams, labels and user, which may be account.Host.
	Config  container.Config
	Binds   []string
	Network string
	// Gate, if set, is the allow-list that the sandbox is put behind.
	Gate *egress.Gate
	Caps limits.Caps
	// ByName are the caps that were asked for on this very sandbox.
	ByName []limits.Resource
	Keep   *sandbox.Keeping
}

// Launched is a sandbox that this process made.
type Launched struct {
	sandbox.Sandbox

	// Warnings are the engine's, such as of a cap that its kernel lacks.
	Warnings []string
	// Denials are the places that its user is meant to write to, and cannot.
	Denials []account.Denial

	api  client.APIClient
	host engine.Host
}

// Create makes a sandbox that has its labels, caps and marks before it starts. If it fails, it leaves nothing.
func Create(ctx context.Context, api client.APIClient, host engine.Host, spec Spec) (*Launched, error) {
	// An interruption must not leave a container whose ID was never learned.
	ctx = context.WithoutCancel(ctx)
	config := spec.Config
	config.User = account.Resolve(config.User, host)
	config.Labels = maps.Clone(config.Labels)
	config.Labels[sandbox.LabelImage] = spec.ImageID
	// Without a token, min-age alone spares the sandbox until it has started.
	config.Labels[sandbox.LabelMaker], _ = owner.Token(os.Getpid())
	var byName []string
	for _, r := range spec.ByName {
		byName = append(byName, string(r))
	}
	slices.Sort(byName)
	config.Labels[sandbox.LabelCaps] = strings.Join(byName, ",")
	hostConfig := container.HostConfig{
		Binds:       spec.Binds,
		NetworkMode: container.NetworkMode(spec.Network),
		Resources:   spec.Caps.Resources(),
		Init:        new(true),
		SecurityOpt: []string{"no-new-privileges"},
		LogConfig:   rotatedLogs(host),
	}
	options := client.ContainerCreateOptions{Name: spec.Name, Config: &config, HostConfig: &hostConfig, Platform: spec.Platform}
	var created client.ContainerCreateResult
	var err error
	if spec.Gate != nil {
		err = spec.Gate.Open(ctx, api, &config, &hostConfig)
	}
	if err == nil {
		created, err = engine.Call(engine.Slow(ctx), api.ContainerCreate, options)
	}
	if err != nil && spec.Gate != nil {
		err = errors.Join(err, egress.Close(ctx, api, config.Labels))
	}
	if err != nil {
		return nil, err
	}
	l := &Launched{
		Sandbox:  sandbox.Sandbox{ID: created.ID, Labels: config.Labels, ImageID: spec.ImageID, Details: &container.InspectResponse{Config: &config, HostConfig: &hostConfig, State: &container.State{}}},
		Warnings: created.Warnings, api: api, host: host,
	}
	if !account.IsRoot(cmp.Or(config.User, spec.ImageUser)) {
		err = l.setUpUser(ctx, options)
	}
	if err == nil && spec.Keep != nil {
		err = spec.Keep.Write(ctx, api, l.Sandbox)
	}
	if err != nil {
		return nil, errors.Join(err, l.Discard(ctx))
	}
	return l, nil
}

// rotatedLogs leaves other drivers alone: "local" rotates by itself, and the rest send logs elsewhere.
func rotatedLogs(host engine.Host) container.LogConfig {
	if host.LoggingDriver != "json-file" {
		return container.LogConfig{}
	}
	return container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "10m", "max-file": "3"}}
}

// Refresh reads the sandbox as it is now.
func (l *Launched) Refresh(ctx context.Context) error {
	// Taken for running, it is inspected without the walk over its files.
	l.State = container.StateRunning
	s, err := sandbox.NewRereader(l.api, l.host, l.Project(), nil, marks.On(l.ID)).Reread(ctx, l.Sandbox, time.Time{})
	if err == nil {
		l.Sandbox = s
	}
	return err
}

// Discard removes a sandbox that never started, whatever asked for it to be kept.
func (l *Launched) Discard(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if err := engine.RemoveContainer(ctx, l.api, l.ID, true); err != nil {
		return fmt.Errorf("removing the sandbox: %w", err)
	}
	return l.Forget(ctx)
}

// Forget removes what a sandbox that is gone has left.
func (l *Launched) Forget(ctx context.Context) error {
	index, err := marks.Read(ctx, l.api, l.Project(), marks.On(l.ID))
	l.Marks = index[l.ID]
	return errors.Join(err, retire.Remains(ctx, l.api, l.Sandbox))
}

// Disown lets a sandbox outlive this process, as though it had been started with no owner.
func (l *Launched) Disown(ctx context.Context) error {
	_, err := marks.Put(ctx, l.api, l.NewMark(marks.Detach), nil)
	return err
}

// End removes a sandbox whose command has ended, unless it is to be kept. Then it returns why.
func (l *Launched) End(ctx context.Context, policy sandbox.Policy, log *history.Log) (keptBecause string, err error) {
	if because := l.WhyKept(policy, l.host.Now()); because != "" {
		return because, nil
	}
	return "", retire.Sandbox(ctx, l.api, l.Sandbox, retire.Order{Reason: "its command ended", History: log})
}
