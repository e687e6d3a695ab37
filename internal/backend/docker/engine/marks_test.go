package engine

import (
	"errors"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

func TestMarksAreWrittenListedAndRemoved(t *testing.T) {
	api, ctx := dockertest.New(), t.Context()
	store := Marks(api)
	fields := map[marks.Field]string{"pids": "10"}
	_, err := store.WriteMark(ctx, marks.Mark{Kind: marks.Limits, Project: "shop", Sandbox: "a", Fields: fields})
	assert.NilError(t, err)
	other, err := store.WriteMark(ctx, marks.Mark{Kind: marks.Limits, Project: "shop", Sandbox: "b"})
	assert.NilError(t, err)

	listed, err := store.ListMarks(ctx, marks.Filter{Project: "shop", Sandbox: "a", Kind: marks.Limits})
	assert.NilError(t, err)
	assert.Equal(t, len(listed), 1)
	assert.DeepEqual(t, listed[0].Fields, fields)

	api.Fail("NetworkRemove", errors.New("busy"))
	assert.ErrorContains(t, store.RemoveMarks(ctx, listed...), "busy")
	api.Before("NetworkRemove", nil)
	assert.NilError(t, store.RemoveMarks(ctx, listed...))
	assert.DeepEqual(t, api.NetworkNames(), []string{other.Name})

	api.Fail("NetworkCreate", errors.New("write: no space left on device"))
	assert.ErrorIs(t, errorOf(store.WriteMark(ctx, other)), marks.ErrDiskFull)
}
