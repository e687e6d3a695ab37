package images

import (
	"context"
	"testing"

	"github.com/moby/moby/api/types/storage"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

const currentTag = "shop-agent:2.0"

func backedUpImage(t *testing.T) (*dockertest.Engine, *backupTag) {
	api := dockertest.New()
	api.UseContainerdStore()
	api.AddImage(dockertest.Image{ID: "sha256:0123456789abcdef", Tags: []string{currentTag}})
	backup, err := addBackupTag(t.Context(), api, currentTag)
	assert.NilError(t, err)
	assert.DeepEqual(t, api.ImageTags(), []string{currentTag, "shop-agent:harness-held-0123456789ab"})
	return api, backup
}

func TestABackupTagStaysIfTheBuildTookTheOtherTag(t *testing.T) {
	api, backup := backedUpImage(t)
	api.AddImage(dockertest.Image{Tags: []string{currentTag}})
	assert.NilError(t, backup.removeIfUnneeded(t.Context(), api))
	assert.Assert(t, api.HasImage(backup.tag))
}

func TestABackupTagIsRemovedAfterACancelledBuild(t *testing.T) {
	api, backup := backedUpImage(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.NilError(t, backup.removeIfUnneeded(ctx, api))
	assert.DeepEqual(t, api.ImageTags(), []string{currentTag})
}

func TestFailuresAroundABackupTag(t *testing.T) {
	api, backup := backedUpImage(t)
	api.Fail("ImageRemove", dockertest.Conflict("a container uses the image"))
	assert.Check(t, backup.removeIfUnneeded(t.Context(), api))
	api.Fail("ImageRemove", errFault)
	assert.Check(t, is.ErrorIs(backup.removeIfUnneeded(t.Context(), api), errFault))

	for _, method := range []string{"ImageTag", "ImageInspect"} {
		api.Fail(method, errFault)
		_, err := addBackupTag(t.Context(), api, currentTag)
		assert.Check(t, is.ErrorIs(err, errFault), method)
	}
}

type classicStore struct{ client.APIClient }

func (s classicStore) ImageInspect(
	ctx context.Context, ref string, _ ...client.ImageInspectOption,
) (client.ImageInspectResult, error) {
	result, err := s.APIClient.ImageInspect(ctx, ref)
	result.GraphDriver = &storage.DriverData{Name: "overlay2", Data: map[string]string{"UpperDir": "/upper"}}
	return result, err
}

func TestANewTagAndTheClassicStoreNeedNoBackupTag(t *testing.T) {
	api := dockertest.New()
	api.AddImage(dockertest.Image{Tags: []string{currentTag}})
	for _, ref := range []string{"shop-agent:3.0", currentTag} {
		backup, err := addBackupTag(t.Context(), classicStore{api}, ref)
		assert.NilError(t, err)
		assert.DeepEqual(t, api.ImageTags(), []string{currentTag})
		assert.NilError(t, backup.removeIfUnneeded(t.Context(), api))
	}
}
