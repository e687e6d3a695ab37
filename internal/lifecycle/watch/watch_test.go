package watch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/sandbox"
)

func TestAWatchFollowsTheEngineAndTheFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	configure := func(content string) {
		assert.NilError(t, os.WriteFile(filepath.Join(dir, "harness.yaml"), []byte(content), 0o644))
	}
	const settings = "limits: {pids: 100}\n"
	configure(settings)
	p, err := project.Load(project.Options{Dir: dir, Project: "shop"})
	assert.NilError(t, err)

	synctest.Test(t, func(t *testing.T) {
		api := dockertest.New()
		var mutex sync.Mutex
		var reported []string
		w := &Watch{Client: harness.New(p, docker.New(api), harness.Options{}), API: api, Every: time.Hour, Report: func(e Event) {
			mutex.Lock()
			defer mutex.Unlock()
			reported = append(reported, fmt.Sprint(e.Topic, " ", e.Name, ": ", e.Detail))
		}}
		reportsWithin := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d)
			mutex.Lock()
			defer mutex.Unlock()
			assert.Check(t, is.Contains(strings.Join(reported, "\n"), want))
			reported = nil
		}
		start := func(name string) {
			id := api.AddContainer(dockertest.Container{
				Name: name, State: container.StateCreated, Labels: map[string]string{sandbox.LabelProject: "shop"},
			})
			_, err := api.ContainerStart(t.Context(), id, client.ContainerStartOptions{})
			assert.NilError(t, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go w.Run(ctx)
		reportsWithin(time.Second, "Nothing to prune")

		start("a")
		reportsWithin(time.Second, "capped a: pids 100")
		api.Emit("a", events.ActionOOM)
		reportsWithin(time.Second, "memory-kill a")
		api.DropEventStreams()
		reportsWithin(time.Minute, "trying to reconnect")

		// While the file has a mistake, the last good limits still apply, and nothing is removed.
		configure("limits: [")
		api.Exit("a", 0)
		start("b")
		reportsWithin(time.Second, "capped b: pids 100")
		reportsWithin(3*time.Hour, "not pruning")
		assert.Check(t, api.HasContainer("a"))

		configure(settings)
		reportsWithin(time.Hour+time.Second, "prune a: removed")
		assert.Check(t, is.DeepEqual(api.ContainerNames(), []string{"b"}))
	})
}
