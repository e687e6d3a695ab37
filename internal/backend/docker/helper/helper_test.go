package helper

import (
	"cmp"
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/sandbox"
)

func TestOutputRunsAConfinedContainerAndRemovesIt(t *testing.T) {
	api := dockertest.New()
	api.AddImage(dockertest.Image{Tags: []string{"app"}, Labels: map[string]string{sandbox.LabelProject: "shop"}})
	api.OnStart(func(id string) {
		c := api.Container(id)
		assert.Equal(t, c.Config.Labels[sandbox.LabelProject], "")
		assert.Assert(t, c.HostConfig.NetworkMode.IsNone())
		assert.DeepEqual(t, c.HostConfig.CapDrop, []string{"ALL"})
		api.Log(id, "hello")
		api.Exit(id, 0)
	})
	out, err := NewContainer("shop", "test").Output(t.Context(), api, container.Config{Image: "app"}, container.HostConfig{})
	assert.NilError(t, err)
	assert.Equal(t, out, "hello\n")
	assert.Equal(t, len(api.ContainerNames()), 0)
}

func TestInterruptedOutputStillRemovesItsContainer(t *testing.T) {
	api := dockertest.New()
	api.AddImage(dockertest.Image{Tags: []string{"app"}})
	ctx, cancel := context.WithCancel(t.Context())
	api.OnStart(func(string) { cancel() })
	_, err := NewContainer("shop", "test").Output(ctx, api, container.Config{Image: "app"}, container.HostConfig{})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, len(api.ContainerNames()), 0)
}

func withDeadOwner(id Identity) Identity {
	id.Labels[labelOwner] = dockertest.DeadOwner(id.Labels[labelOwner])
	return id
}

func withUnknownOwner(id Identity) Identity {
	id.Labels[labelOwner] = ""
	return id
}

func TestLeftoverContainers(t *testing.T) {
	shell := func() Identity { return NewContainer("shop", "shell") }
	for name, tc := range map[string]struct {
		id    Identity
		state container.ContainerState
		age   time.Duration
		want  int
	}{
		"live owner":             {shell(), container.StateExited, 2 * time.Hour, 0},
		"dead owner":             {withDeadOwner(shell()), container.StateRunning, 0, 1},
		"unknown owner, old":     {withUnknownOwner(shell()), container.StateExited, 2 * time.Hour, 1},
		"unknown owner, young":   {withUnknownOwner(shell()), container.StateExited, time.Minute, 0},
		"unknown owner, running": {withUnknownOwner(shell()), container.StateRunning, 2 * time.Hour, 0},
		"unknown owner, paused":  {withUnknownOwner(shell()), container.StatePaused, 2 * time.Hour, 0},
		"another project":        {withDeadOwner(NewContainer("other", "shell")), container.StateExited, 0, 0},
		"inherited labels":       {Identity{"mine", withDeadOwner(shell()).Labels}, container.StateExited, 0, 0},
	} {
		api := dockertest.New()
		api.AddContainer(dockertest.Container{Name: tc.id.Name, Labels: tc.id.Labels, State: tc.state})
		containers, _, err := Leftovers(t.Context(), api, "shop", time.Now().Add(tc.age))
		assert.NilError(t, err)
		assert.Equal(t, len(containers), tc.want, name)
	}
}

func TestLeftoverImages(t *testing.T) {
	api := dockertest.New()
	add := func(id Identity, moreTags ...string) string {
		return api.AddImage(dockertest.Image{Tags: append(moreTags, id.Name), Labels: id.Labels})
	}
	abandoned := func() Identity { return withDeadOwner(NewImage("shop", "shell")) }
	want := add(abandoned())
	add(NewImage("shop", "shell"))
	add(withDeadOwner(NewImage("other", "shell")))
	add(abandoned(), "tagged-by-the-user")
	api.AddImage(dockertest.Image{Parent: add(abandoned())})
	live := NewContainer("shop", "shell")
	api.AddContainer(dockertest.Container{Name: live.Name, Labels: live.Labels, Image: add(abandoned())})

	_, images, err := Leftovers(t.Context(), api, "shop", time.Now())
	assert.NilError(t, err)
	assert.Equal(t, len(images), 1)
	assert.Equal(t, images[0].ID, want)

	api.Fail("ContainerList", errors.New("busy"))
	_, images, err = Leftovers(t.Context(), api, "shop", time.Now())
	assert.ErrorContains(t, err, "busy")
	assert.Equal(t, len(images), 0)
}

// losesAnswers creates a container, and then fails as a broken connection would.
type losesAnswers struct{ *dockertest.Engine }

func (e losesAnswers) ContainerCreate(ctx context.Context, options client.ContainerCreateOptions) (client.ContainerCreateResult, error) {
	e.AddContainer(dockertest.Container{Name: options.Name})
	return client.ContainerCreateResult{}, cmp.Or(ctx.Err(), io.EOF)
}

func TestAHelperWhoseCreationGotNoAnswerIsRemoved(t *testing.T) {
	api := losesAnswers{dockertest.New()}
	_, _, err := NewContainer("shop", "doctor").Create(t.Context(), api, container.Config{}, container.HostConfig{})
	assert.ErrorIs(t, err, io.EOF)
	left, err := api.ContainerList(t.Context(), client.ContainerListOptions{All: true})
	assert.NilError(t, err)
	assert.Equal(t, len(left.Items), 0)
}
