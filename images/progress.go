package images

import (
	"context"
	"fmt"
	"strings"

	buildkit "github.com/moby/buildkit/client"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/opencontainers/go-digest"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/build/cachekeys"
)

// callBuildKit runs one build request, and merges its progress with that of the other images.
func (b *builder) callBuildKit(
	ctx context.Context, t *target, options buildkit.SolveOpt, build gateway.BuildFunc,
) (*buildkit.SolveResponse, error) {
	statuses := make(chan *buildkit.SolveStatus)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		hidden := map[digest.Digest]bool{}
		for status := range statuses {
			if b.keysFile(t) != "" {
				cachekeys.Hide(status, hidden)
			}
			if len(b.targets) > 1 {
				nameSteps(status, t.Name)
			}
			b.report(status)
		}
	}()
	ctx, stream := engine.NewStream(ctx)
	go b.pingBuildKit(ctx, stream)
	response, err := b.buildkit.Build(ctx, options, product, build, statuses)
	<-drained
	return response, withAdvice(stream.End(err))
}

// pingBuildKit keeps the build from timing out while BuildKit still answers. A step may print nothing for an hour.
func (b *builder) pingBuildKit(ctx context.Context, stream *engine.Stream) {
	for parallel.Sleep(ctx, engine.Timeout(ctx)) == nil {
		if _, err := b.buildkit.ListWorkers(ctx); err == nil {
			stream.Alive()
		}
	}
}

func (b *builder) report(status *buildkit.SolveStatus) {
	if b.options.Progress != nil {
		b.options.Progress <- status
	}
}

// nameSteps turns "[2/3] RUN make" into "[agent 2/3] RUN make".
func nameSteps(status *buildkit.SolveStatus, image string) {
	for _, step := range status.Vertexes {
		if rest, ok := strings.CutPrefix(step.Name, "["); ok {
			step.Name = "[" + image + " " + rest
		} else {
			step.Name = "[" + image + "] " + step.Name
		}
	}
}

var unreachableRegistry = lazy.Regexp(
	`(?s)"https?://([^/"]+)/v2/.*(dial tcp|proxyconnect|Client\.Timeout|TLS handshake timeout)`)

// withAdvice puts a short explanation before BuildKit's long error if a registry could not be reached.
func withAdvice(err error) error {
	if err == nil {
		return nil
	}
	if match := unreachableRegistry().FindStringSubmatch(err.Error()); match != nil {
		return fmt.Errorf("the builder cannot reach %s: check its network and proxy settings, "+
			"or name an image that it already has (%w)", match[1], err)
	}
	return err
}
