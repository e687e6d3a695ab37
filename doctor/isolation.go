package doctor

import (
	"context"
	"errors"

	"github.com/moby/moby/api/types/container"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/inspect/probe"
	"github.com/docker-harness/docker-harness/sandbox"
)

// checkIsolation adds a warning unless the engine keeps one network from another. It tries that only where it is in doubt.
func (c *checker) checkIsolation(ctx context.Context, found *warnings) {
	host, err := engine.ReadHost(ctx, c.api)
	if err != nil || !host.MayJoinNetworks() {
		return
	}
	switch crosses, err := c.tryCrossingNetworks(ctx); {
	case err != nil:
		found.add("run doctor without --no-probe, with an image that has sh, sleep, and one of nc, curl, wget, bash and git",
			"%s may not keep networks apart, and that was not tried: %s", host.OperatingSystem, text.ErrorOnOneLine(err))
	case crosses:
		found.add("give agents that must not meet an engine each, or use an engine that keeps networks apart",
			"a container reached one on another network, so other containers can reach a sandbox and its services")
	}
}

func (c *checker) tryCrossingNetworks(ctx context.Context) (crosses bool, err error) {
	if c.NoProbe {
		return false, errNoProbe
	}
	// It is made as a sandbox's own network is, so that a prune finds it if this process is killed.
	labels := map[string]string{sandbox.LabelProject: c.Policy.Project.Name, sandbox.LabelID: backend.NewID()}
	network, err := egress.Open(ctx, c.liveAPI, backend.Spec{Labels: labels})
	defer func() { err = errors.Join(err, egress.Close(context.WithoutCancel(ctx), c.liveAPI, labels)) }()
	if err != nil {
		return false, err
	}
	return probe.CrossesTo(ctx, c.liveAPI, c.Policy.Project.Name, c.ProbeImages, container.NetworkMode(network.Name))
}
