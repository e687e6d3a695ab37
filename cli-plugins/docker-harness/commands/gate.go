package commands

import (
	"context"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/egress"
)

// gate returns the project's allow-list with its proxy's image, which it builds or pulls if need be.
func (a *app) gate(ctx context.Context, cfg *config.Config, api client.APIClient) (*egress.Gate, error) {
	reference := cfg.ProxyReference()
	if _, err := engine.InspectImage(ctx, api, reference); errdefs.IsNotFound(err) && cfg.Network.ProxyImage == "" {
		a.notef("Building %s, the allow-list's proxy", reference)
		if _, err := a.buildAndPrune(ctx, cfg, api, buildOptions{BuildOptions: images.BuildOptions{Names: []string{config.ProxyImage}}}); err != nil {
			return nil, fmt.Errorf("network.allow needs the proxy's image, or one with Squid as network.proxy-image: %w", err)
		}
	}
	var buildAs string
	if cfg.Network.ProxyImage == "" {
		buildAs = config.ProxyImage
	}
	image, err := a.ensureImage(ctx, api, reference, buildAs)
	return &egress.Gate{Project: cfg.Project, Policy: cfg.Network.Allow, ImageID: image.ID}, err
}
