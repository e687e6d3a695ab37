package images

import (
	"context"
	"iter"
	"testing"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// pushingEngine answers a push with a list of messages, and notes the credentials that it was given.
type pushingEngine struct {
	client.APIClient

	answer      pushAnswer
	credentials string
}

func (e *pushingEngine) ImagePush(_ context.Context, _ string, options client.ImagePushOptions) (client.ImagePushResponse, error) {
	e.credentials = options.RegistryAuth
	return e.answer, nil
}

type pushAnswer struct {
	client.ImagePushResponse

	messages []jsonstream.Message
}

func (pushAnswer) Close() error { return nil }

func (a pushAnswer) JSONMessages(context.Context) iter.Seq2[jsonstream.Message, error] {
	return func(yield func(jsonstream.Message, error) bool) {
		for _, message := range a.messages {
			if !yield(message, nil) {
				return
			}
		}
	}
}

func TestAPushReportsItsProgressAndReturnsTheDigest(t *testing.T) {
	api := &pushingEngine{answer: pushAnswer{messages: []jsonstream.Message{
		{ID: "layer", Progress: &jsonstream.Progress{Current: 1, Total: 2}},
		{Status: "2.0: digest: sha256:abc size: 528"},
	}}}
	progress := make(chan *buildkit.SolveStatus, 3)
	auth := func(ref string) (string, error) { return "made-up for " + ref, nil }
	b := &builder{api: api, options: BuildOptions{Progress: progress, RegistryAuth: auth}}

	pushed, err := b.push(t.Context(), currentTag)
	assert.NilError(t, err)
	assert.Equal(t, pushed, "sha256:abc")
	assert.Equal(t, api.credentials, "made-up for "+currentTag)
	started, layer, completed := (<-progress).Vertexes[0], (<-progress).Statuses[0], (<-progress).Vertexes[0]
	assert.Check(t, started.Completed == nil && completed.Completed != nil)
	assert.Check(t, layer.Vertex == started.Digest && layer.Current == 1 && layer.Total == 2)
}

func TestAPushWithoutADigestHasFailed(t *testing.T) {
	for cause, message := range map[string]jsonstream.Message{
		"denied": {Error: &jsonstream.Error{Message: "denied"}},
		"the engine's answer ended before the push did": {Status: "Preparing"},
	} {
		api := &pushingEngine{answer: pushAnswer{messages: []jsonstream.Message{message}}}
		_, err := (&builder{api: api}).push(t.Context(), currentTag)
		assert.Check(t, is.Error(err, "pushing shop-agent:2.0: "+cause))
		assert.Check(t, is.Equal(api.credentials, "e30="))
	}
}
