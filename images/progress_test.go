package images

import (
	"errors"
	"testing"

	buildkit "github.com/moby/buildkit/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestStepsAreNamedAfterTheirImage(t *testing.T) {
	steps := []*buildkit.Vertex{{Name: "[2/3] RUN make"}, {Name: "exporting to image"}}
	nameSteps(&buildkit.SolveStatus{Vertexes: steps}, "agent")
	assert.Equal(t, steps[0].Name, "[agent 2/3] RUN make")
	assert.Equal(t, steps[1].Name, "[agent] exporting to image")
}

func TestAnUnreachableRegistryIsNamedFirst(t *testing.T) {
	cause := errors.New(`failed to solve: Head "https://registry.example.com/v2/debian/manifests/12": dial tcp: timeout`)
	assert.Check(t, is.ErrorContains(withAdvice(cause), "the builder cannot reach registry.example.com:"))
	assert.Check(t, is.ErrorIs(withAdvice(cause), cause))
	assert.Check(t, is.Equal(withAdvice(errFault), errFault))
}
