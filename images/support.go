package images

import (
	"context"
	"errors"
	"fmt"
	"slices"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// checkEngine reports options that the engine does not support. The engine itself would fail only after the build.
func (b *builder) checkEngine(ctx context.Context) error {
	if b.remote() && b.options.Push {
		return nil
	}
	ping, err := engine.Call(ctx, b.api.Ping, client.PingOptions{})
	if err != nil {
		return err
	}
	// An older engine's frontend ignores named contexts, and looks in a registry for images with their names.
	ignoresContexts := !b.remote() && versions.LessThan(ping.APIVersion, "1.42")
	for _, t := range b.targets {
		if ignoresContexts && len(t.Contexts) > 0 && !t.file.NamesItsFrontend() {
			return fmt.Errorf("image %s: named contexts need Docker Engine 23, "+
				`or "# syntax=docker/dockerfile:1" as the Dockerfile's first line`, t.Name)
		}
	}
	// Asking which store the engine has is slow, so it is done only if the answer matters.
	unsupported := b.checkClassicStore()
	if unsupported == nil {
		return nil
	}
	host, err := engine.ReadHost(ctx, b.api)
	if err != nil || host.ContainerdStore() {
		return err
	}
	return unsupported
}

// checkClassicStore returns an error if the build needs something that only the containerd image store can do.
func (b *builder) checkClassicStore() error {
	readsLayout := func(t *target) bool { return len(t.layouts()) > 0 }
	isExternal := func(cache buildkit.CacheOptionsEntry) bool { return cache.Type != "inline" }
	switch {
	case !b.remote() && slices.ContainsFunc(b.targets, readsLayout):
		return errors.New("the engine's classic image store cannot read an oci-layout:// context: " +
			"turn on the containerd image store, or give --builder")
	case len(b.options.attestations()) > 0:
		return errors.New("the engine's classic image store cannot store an SBOM or provenance: " +
			"turn on the containerd image store, or give --builder with --push")
	case !b.remote() && slices.ContainsFunc(b.options.CacheTo, isExternal):
		return errors.New("the engine's classic image store exports only an inline cache: " +
			"use --cache-to type=inline, turn on the containerd image store, or give --builder")
	case len(b.options.Platforms) > 1:
		return errors.New("the engine's classic image store can store only one platform of an image: " +
			"turn on the containerd image store, or give --builder with --push")
	}
	return nil
}
