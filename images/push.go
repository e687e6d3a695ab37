package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// push has the engine push a reference, and returns its digest. It appears as one more step in the build's progress.
func (b *builder) push(ctx context.Context, ref string) (pushed string, err error) {
	step := buildkit.Vertex{Digest: digest.FromString("push " + ref), Name: "pushing " + ref, Started: new(time.Now())}
	b.report(&buildkit.SolveStatus{Vertexes: []*buildkit.Vertex{new(step)}})
	defer func() {
		step.Completed = new(time.Now())
		if err != nil {
			step.Error, err = err.Error(), fmt.Errorf("pushing %s: %w", ref, err)
		}
		b.report(&buildkit.SolveStatus{Vertexes: []*buildkit.Vertex{&step}})
	}()
	var options client.ImagePushOptions
	if b.options.RegistryAuth != nil {
		if options.RegistryAuth, err = b.options.RegistryAuth(ref); err != nil {
			return "", err
		}
	}
	// Some engines refuse a request that has no credentials header. "e30=" is an empty JSON object in base64.
	options.RegistryAuth = cmp.Or(options.RegistryAuth, "e30=")
	ctx, stream := engine.NewStream(ctx)
	defer func() { err = stream.End(err) }()
	response, err := b.api.ImagePush(ctx, ref, options)
	if err != nil {
		return "", err
	}
	defer response.Close()
	for message, err := range response.JSONMessages(ctx) {
		if err != nil {
			return "", err
		}
		stream.Alive()
		if message.Error != nil {
			return "", message.Error
		}
		if _, rest, final := strings.Cut(message.Status, ": digest: "); final {
			pushed, _, _ = strings.Cut(rest, " ")
		} else if p := message.Progress; p != nil && p.Total > 0 {
			b.report(&buildkit.SolveStatus{Statuses: []*buildkit.VertexStatus{{
				ID: message.ID, Vertex: step.Digest, Current: p.Current, Total: p.Total,
				Started: step.Started, Timestamp: time.Now(),
			}}})
		}
	}
	if pushed == "" {
		return "", cmp.Or(context.Cause(ctx), errors.New("the engine's answer ended before the push did"))
	}
	return pushed, nil
}
