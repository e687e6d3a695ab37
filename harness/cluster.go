package harness

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strings"
	"sync"

	"github.com/containerd/errdefs"

	"github.com/docker-harness/docker-harness/doctor"
	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/account"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/build/registry"
	"github.com/docker-harness/docker-harness/sandbox"
)

// onCluster reports whether the sandboxes are pods.
func (conn *connection) onCluster() bool {
	_, isCluster := conn.backend.(backend.Cluster)
	return isCluster
}

// prepareForCluster refuses what would have no effect there, before anything is made. On an engine it does nothing.
func (p *preparation) prepareForCluster() error {
	cluster, isCluster := p.client.backend.(backend.Cluster)
	if !isCluster {
		return nil
	}
	if p.options.Build {
		return failure.New(errors.ErrUnsupported, "--build needs a Docker engine. For a cluster, first run: docker harness images build --push")
	}
	if p.options.Clone == nil && p.client.Workspace() == WorkspaceMount {
		return failure.New(errors.ErrUnsupported, `sandboxes.workspace is mount, but a node does not have your files. Use --clone, or set "workspace: clone"`)
	}
	p.creation.User = account.Resolve(p.creation.User, engine.Host{})
	var said sync.Map
	p.creation.Waiting = backend.Waiting{ForRoom: p.options.WaitForMemory, Notify: func(sentence string) {
		if _, again := said.LoadOrStore(sentence, true); !again {
			p.client.notifyf(Info, "%s", sentence)
		}
	}}
	// The scheduler does the waiting.
	p.options.WaitForMemory = false

	spec, caps := p.creation.Spec, maps.Clone(p.client.project.LimitsProject().Configured)
	maps.Copy(caps, p.options.ownLimits())
	spec.Limits = caps.Limits()
	return cluster.CheckSpec(spec)
}

// imageInRegistry describes an image as the nodes of a cluster are going to pull it.
func (c *Client) imageInRegistry(ctx context.Context, image chosenImage) (backend.Image, error) {
	isOwn := image.ownName != ""
	if isOwn && registry.IsUnqualified(image.reference) {
		return backend.Image{}, failure.New(ErrImageNotBuilt, "a cluster pulls its images, and %s names no registry. "+
			"Set images.%s.repository in harness.yaml or give --registry, and run: docker harness images build --push", image.reference, image.ownName)
	}
	pushed, err := registry.Read(ctx, image.reference, c.docker().Login)
	switch {
	case ctx.Err() != nil:
		return backend.Image{}, context.Cause(ctx)
	case isOwn && errdefs.IsNotFound(err):
		return backend.Image{}, failure.New(ErrImageNotBuilt,
			"%s has not been pushed, so the cluster cannot pull it. Run: docker harness images build --push %s", image.reference, image.ownName)
	case isOwn && err != nil:
		return backend.Image{}, fmt.Errorf("reading %s from its registry: %w", image.reference, err)
	case err != nil:
		// The nodes may have it already, or have a login that this machine lacks.
		c.notifyf(Warning, "%s cannot be read from its registry (%s), so the command runs without the image's entrypoint.",
			image.reference, text.ErrorOnOneLine(err))
		return backend.Image{Reference: image.reference, ID: image.reference}, nil
	case isOwn:
		result, err := images.CheckPushed(ctx, c.project.ImageProject(), image.ownName, pushed.Image)
		c.reportFreshness(image.reference, result, err, "To replace it: docker harness images build --push")
	}
	return backend.NewImage(image.reference, pushed.Digest, pushed.Config), nil
}

func (c *Client) doctorOnCluster(ctx context.Context, cluster backend.Cluster, options doctor.Options) iter.Seq[doctor.Result] {
	probe := CreateOptions{Command: []string{"true"}, NoServices: true}
	return doctor.RunOnCluster(ctx, doctor.ClusterOptions{
		Options: options, Cluster: cluster,
		CheckSettings: func() (err error) {
			p := &preparation{client: c}
			if p.creation, err = c.creation(CreateOptions{}, 1); err != nil {
				return err
			}
			return p.prepareForCluster()
		},
		TrySandbox: func(ctx context.Context) (warnings []string, _ error) {
			quiet := New(c.project, cluster, Options{Notify: func(n Notice) {
				if n.Level == Warning {
					warnings = append(warnings, strings.TrimSpace(n.Text+" "+n.Advice))
				}
			}})
			id, err := quiet.Create(ctx, probe)
			if err == nil {
				_, err = quiet.Finish(context.WithoutCancel(ctx), id, FinishOptions{})
			}
			return warnings, err
		},
		LeftOver: func(ctx context.Context) (names []string, _ error) {
			listed, err := c.List(ctx, ListOptions{})
			for _, s := range listed {
				if s.Verdict == sandbox.LeftOver {
					names = append(names, s.Name)
				}
			}
			return names, err
		},
	})
}
