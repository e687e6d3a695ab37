package images

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

const oldTag = "shop-agent:1.0"

var defaultPolicy = Policy{MinAge: time.Hour}

// upgraded is a project whose current image replaces the older one with the returned ID.
func upgraded(t *testing.T) (f *fixture, old string) {
	f = newFixture(t, "agent", "FROM scratch")
	return f, f.addVersions("2.0", "1.0")
}

func (f *fixture) list(policy Policy) []Image {
	f.Helper()
	images, err := List(f.Context(), f.api, f.project, policy)
	assert.NilError(f, err)
	return images
}

// judged returns the listing's row for one image.
func (f *fixture) judged(id string, policy Policy) Image {
	f.Helper()
	for _, image := range f.list(policy) {
		if image.ID == id {
			return image
		}
	}
	f.Fatalf("%s is not listed", id)
	return Image{}
}

func (f *fixture) verdict(id string) string {
	f.Helper()
	image := f.judged(id, defaultPolicy)
	return fmt.Sprintf("%s: %s", image.Verdict, image.Reason)
}

func (f *fixture) tag(id, ref string) {
	_, err := f.api.ImageTag(f.Context(), client.ImageTagOptions{Source: id, Target: ref})
	assert.NilError(f, err)
}

func TestWhichImagesAreListed(t *testing.T) {
	f := newFixture(t, "base", "FROM scratch", "agent", "FROM scratch")
	f.addVersions("1.0", "2.0")
	f.api.AddImage(dockertest.Image{Tags: []string{"mine:1", "shop-base:mine"}})
	f.api.AddImage(dockertest.Image{Tags: []string{"debian:12"}})
	f.api.AddImage(dockertest.Image{Tags: []string{"derived:1"}, Labels: map[string]string{labelProject: "shop"}})
	untagged := stamped(t, stamp{Version: "0.9"})
	untagged.ID, untagged.Tags = "sha256:abcdef0123456789", []string{"<none>:<none>"}
	f.api.AddImage(untagged)

	var rows []string
	for _, image := range f.list(defaultPolicy) {
		rows = append(rows, fmt.Sprint(image.Name, " ", image.Title(), " ", image.Verdict))
	}
	assert.DeepEqual(t, rows, []string{
		"agent abcdef012345 dangling",
		"agent shop-agent:2.0 current",
		"agent shop-agent:1.0 superseded",
		"base shop-base:mine kept",
	})
}

func TestWhatKeepsAnOlderImage(t *testing.T) {
	for want, change := range map[string]func(f *fixture, old string){
		"superseded: superseded by 2.0": func(f *fixture, old string) { f.tag(old, "shop-agent:harness-held-0123456789ab") },
		"in-use: used by stopped": func(f *fixture, old string) {
			f.api.AddContainer(dockertest.Container{Name: "stopped", Image: old, State: container.StateExited})
		},
		"kept: has a tag of your own: mine:1":     func(f *fixture, old string) { f.tag(old, "mine:1") },
		"kept: it is the parent of another image": func(f *fixture, old string) { f.api.AddImage(dockertest.Image{Parent: old}) },
		"kept: kept for a rollback (keep: 1)":     func(f *fixture, _ string) { f.project.Images[0].Keep = 1 },
		"kept: no current image yet: this project has not built shop-agent:3.0": func(f *fixture, _ string) {
			f.project.Version = "3.0"
		},
		"kept: no current image: this directory defines no image called agent; if it was renamed, run \"prune --renamed\" in the project's checkout": func(f *fixture, _ string) {
			f.project.Images[0].Name, f.project.Images[0].Repository = "renamed", "shop-renamed"
		},
		"kept: the Dockerfile of tools builds on shop-agent:1.0": func(f *fixture, _ string) {
			f.addDockerfile("FROM shop-agent:1.0")
		},
	} {
		f, old := upgraded(t)
		change(f, old)
		assert.Check(t, is.Equal(f.verdict(old), want))
	}
}

// addDockerfile adds the image "tools" to the project.
func (f *fixture) addDockerfile(content string) {
	path := f.write("tools/Dockerfile", content)
	f.project.Images = append(f.project.Images, Spec{Name: "tools", Repository: "shop-tools", Dockerfile: path})
}

func TestAnUntaggedImageStaysWhileADockerfileNamesItsDigest(t *testing.T) {
	f, _ := upgraded(t)
	pinned := "shop-agent@" + digest.FromString("pinned").String()
	untagged := stamped(t, stamp{Version: "2.0"})
	untagged.Tags, untagged.Digests = nil, []string{pinned}
	id := f.api.AddImage(untagged)
	assert.Equal(t, f.judged(id, defaultPolicy).Verdict, Dangling)

	f.addDockerfile("FROM " + pinned)
	assert.Equal(t, f.verdict(id), "kept: the Dockerfile of tools builds on "+pinned)
}

func TestAPolicyCanLeaveOutContainers(t *testing.T) {
	f, old := upgraded(t)
	user := f.api.AddContainer(dockertest.Container{Image: old})
	assert.Equal(t, f.judged(old, Policy{}).Verdict, InUse)
	assert.Equal(t, f.judged(old, Policy{Without: map[string]bool{user: true}}).Verdict, Superseded)
}

func TestAMountedImageIsInUse(t *testing.T) {
	id, pushed := digest.FromString("id").String(), digest.FromString("pushed").String()
	image := facts{
		id: id, tags: []string{"mine:latest"}, digests: []string{"example.com/agent@" + pushed},
		stamp: &stamp{Tags: []string{oldTag}},
	}
	for source, want := range map[string]bool{
		"mine": true, "docker.io/library/mine:latest": true, oldTag: true,
		id: true, shortID(id): true, "mine@" + id: true, "example.com/agent:1@" + pushed: true,
		"": false, "Invalid": false, "shop-agent": false, "mine:1": false, "mine@" + digest.FromString("other").String(): false,
	} {
		all := []facts{image}
		mounts := []container.MountPoint{{Type: mount.TypeImage, Name: source}, {Type: mount.TypeVolume, Name: "mine"}}
		findUsers(all, []container.Summary{{Names: []string{"/user"}, Mounts: mounts}}, nil)
		assert.Check(t, is.Equal(len(all[0].users) > 0, want), source)
	}
}

// taggedAt makes the engine report one time as that of every image's last tagging.
type taggedAt struct {
	client.APIClient

	time time.Time
}

func (e taggedAt) ImageInspect(ctx context.Context, ref string, _ ...client.ImageInspectOption) (client.ImageInspectResult, error) {
	result, err := e.APIClient.ImageInspect(ctx, ref)
	result.Metadata.LastTagTime = e.time
	return result, err
}

func TestAVersionThatCannotBeRankedIsJudgedByTheEnginesClock(t *testing.T) {
	const unranked = "cannot be ranked against 2.0"
	for _, c := range []struct {
		tagged time.Time
		minAge time.Duration
		want   string
	}{
		{now.Add(-59 * time.Minute), time.Hour, "kept: " + unranked + "; tagged 59m ago, which is less than min-age (1h)"},
		{now.Add(-time.Hour), time.Hour, "superseded: " + unranked + "; tagged 1h ago"},
		{time.Time{}, time.Hour, "kept: " + unranked + ", and the engine does not know when it was tagged"},
		{time.Time{}, 0, "superseded: " + unranked + "; min-age is 0"},
	} {
		f := newFixture(t, "agent", "FROM scratch")
		f.addVersions("2.0", "dev")
		f.setClock(now)
		images, err := List(t.Context(), taggedAt{f.api, c.tagged}, f.project, Policy{MinAge: c.minAge})
		assert.NilError(t, err)
		assert.Check(t, is.Equal(fmt.Sprintf("%s: %s", images[0].Verdict, images[0].Reason), c.want))
	}
}

func TestAnImageIsKeptIfAFactCannotBeRead(t *testing.T) {
	f, old := upgraded(t)
	unranked, current := f.addVersions("dev"), f.addVersions("2.0")
	for _, c := range []struct{ method, failsOn, judged, want string }{
		{"ImageHistory", old, old, "cannot be judged: reading its history: a fault"},
		{"ImageHistory", current, old, "cannot be judged against shop-agent:2.0: reading its history: a fault"},
		{"ImageInspect", unranked, unranked, "cannot be judged: inspecting it: a fault"},
	} {
		f.api.Before(c.method, failOn(c.failsOn, errFault))
		image := f.judged(c.judged, Policy{IncludeKept: true})
		assert.Check(t, image.Verdict == Kept && image.Unreadable, "%+v", image)
		assert.Check(t, is.Equal(image.Reason, c.want))
		f.api.Before(c.method, nil)
	}
}

func TestAnImageThatIsRemovedMeanwhileIsNotListed(t *testing.T) {
	f, old := upgraded(t)
	f.api.Before("ImageHistory", failOn(old, dockertest.NotFound("No such image")))
	images := f.list(defaultPolicy)
	assert.Assert(t, is.Len(images, 1))
	assert.Equal(t, images[0].Verdict, Current)
}

func TestThereAreNoVerdictsIfTheEngineCannotBeRead(t *testing.T) {
	for _, method := range []string{"ImageList", "ContainerList", "NetworkList", "Info"} {
		f, _ := upgraded(t)
		f.addMark("hold", 0, "image-version", "1.0")
		f.api.Fail(method, errFault)
		images, err := List(t.Context(), f.api, f.project, defaultPolicy)
		assert.Check(t, is.ErrorIs(err, errFault), method)
		assert.Check(t, is.Len(images, 0), method)
	}
}

func TestNothingIsAskedThatCannotChangeAVerdict(t *testing.T) {
	f := newFixture(t, "agent", "FROM scratch")
	f.addVersions("2.0")
	f.list(defaultPolicy)
	assert.Check(t, is.Len(f.api.Calls("ContainerList"), 0))

	f.addVersions("1.0")
	f.addCheckoutMark(f.dir, "1.0")
	f.list(defaultPolicy)
	assert.Check(t, is.Len(f.api.Calls("ContainerList"), 1))
	assert.Check(t, is.Len(f.api.Calls("Info"), 0))
}
