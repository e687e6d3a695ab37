package engine_test

import (
	"context"
	"errors"
	"testing"

	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

func writeKeep(ctx context.Context, api client.APIClient) (marks.Mark, error) {
	keep := marks.Mark{Kind: marks.Keep, Project: "shop", Sandbox: "box", Fields: map[marks.Field]string{marks.If: ""}}
	return engine.Marks(api).WriteMark(ctx, keep)
}

func TestAMarkThatBecomesABridgeIsRefused(t *testing.T) {
	api := dockertest.New()
	api.ActAsPodman()
	_, err := writeKeep(t.Context(), api)
	assert.Check(t, is.ErrorIs(err, marks.ErrNotStored))
	assert.Check(t, is.ErrorIs(err, errors.ErrUnsupported))
	assert.Check(t, is.ErrorContains(err, "Podman Engine 4.3.1 cannot store"))
	assert.Check(t, is.ErrorContains(err, "use Docker Engine"))
	assert.Check(t, is.Len(api.NetworkNames(), 0))

	api.Fail("ServerVersion", errors.New("no answer"))
	api.Fail("NetworkRemove", errors.New("busy"))
	_, err = writeKeep(t.Context(), api)
	assert.Check(t, is.ErrorIs(err, marks.ErrNotStored))
	assert.Check(t, is.ErrorContains(err, "this engine cannot store"))
	assert.Check(t, is.ErrorContains(err, api.NetworkNames()[0]+" is left"))
}

type dropsALabel struct{ *dockertest.Engine }

func (e dropsALabel) NetworkCreate(
	ctx context.Context, name string, options client.NetworkCreateOptions,
) (client.NetworkCreateResult, error) {
	kept := map[string]string{}
	for key, value := range options.Labels {
		if value != "" {
			kept[key] = value
		}
	}
	options.Labels = kept
	return e.Engine.NetworkCreate(ctx, name, options)
}

func TestAMarkThatLosesALabelIsRefused(t *testing.T) {
	api := dockertest.New()
	_, err := writeKeep(t.Context(), dropsALabel{api})
	assert.Check(t, is.ErrorIs(err, marks.ErrNotStored))
	assert.Check(t, is.ErrorContains(err, "Docker 28.5.2 cannot store"))
	assert.Check(t, is.Len(api.NetworkNames(), 0))
}

func TestAMarkThatVanishesIsWrittenAgain(t *testing.T) {
	api := dockertest.New()
	removals := 1
	api.Before("NetworkInspect", func(ctx context.Context, id string) error {
		if removals == 0 {
			return nil
		}
		removals--
		return engine.RemoveNetwork(ctx, api, id)
	})
	written, err := writeKeep(t.Context(), api)
	assert.NilError(t, err)
	assert.DeepEqual(t, api.NetworkNames(), []string{written.Name})
	assert.Equal(t, api.Network(written.Name).ID, written.ID)

	removals = 100
	_, err = writeKeep(t.Context(), api)
	assert.ErrorIs(t, err, marks.ErrNotStored)
}

func TestAMarkThatCannotBeReadBackIsRemoved(t *testing.T) {
	api := dockertest.New()
	ctx, interrupt := context.WithCancel(t.Context())
	api.Before("NetworkInspect", func(context.Context, string) error {
		interrupt()
		return nil
	})
	_, err := writeKeep(ctx, api)
	assert.Check(t, is.ErrorIs(err, context.Canceled))
	assert.Check(t, !errors.Is(err, marks.ErrNotStored))
	assert.Check(t, is.Len(api.NetworkNames(), 0))
}

func TestABridgeInPlaceOfAMarkIsUnknown(t *testing.T) {
	api := dockertest.New()
	labels := map[string]string{"harness.mark": "release", "harness.mark.version": "1", "harness.mark.project": "shop"}
	api.AddNetwork(dockertest.Network{Name: "harness-release-abcdefghijkl", Labels: labels})
	api.AddNetwork(dockertest.Network{Name: "someone-elses", Labels: labels})
	listed, err := engine.Marks(api).ListMarks(t.Context(), marks.Filter{Project: "shop"})
	assert.NilError(t, err)
	assert.Assert(t, is.Len(listed, 1))
	assert.Check(t, is.Equal(listed[0].Name, "harness-release-abcdefghijkl"))
	assert.Check(t, listed[0].Unknown)
}
