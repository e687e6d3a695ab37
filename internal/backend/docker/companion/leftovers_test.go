package companion

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/sandbox"
)

// outlastItsSandbox returns a sandbox that has exited, and its service, which runs on.
func outlastItsSandbox(t *testing.T, api *dockertest.Engine) (backend.Sandbox, Companion) {
	t.Helper()
	id := api.AddContainer(dockertest.Container{})
	api.AddContainer(dockertest.Container{Name: "db", Labels: map[string]string{
		labelSandbox: id, labelName: "db", labelService: "db", labelReady: `{"Timeout": 60000000000}`,
	}})
	time.Sleep(time.Second)
	api.Exit(id, 0)
	time.Sleep(time.Second)
	all, err := OfSandbox(t.Context(), api, id)
	assert.NilError(t, err)
	return backend.Sandbox{Sandbox: sandbox.Sandbox{ID: id, State: sandbox.StateExited, Finished: time.Now()}}, all[0]
}

func TestAStopThatReachesANewerRunIsUndone(t *testing.T) {
	for _, startedAfresh := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			api := dockertest.New()
			s, service := outlastItsSandbox(t, api)
			if startedAfresh {
				api.Before("ContainerStop", func(ctx context.Context, _ string) error {
					api.Exit(service.ID, 143)
					return StartAll(ctx, api, s)
				})
			}
			stopped, err := service.StopIfUnneeded(t.Context(), api)
			assert.NilError(t, err)
			assert.Check(t, is.Equal(stopped, !startedAfresh))
			assert.Check(t, is.Equal(api.Container(service.ID).State.Running, startedAfresh))
		})
	}
}

func TestStartingAgainOutlastsOneLateStop(t *testing.T) {
	for exits, want := range map[int]string{1: "", 2: "the service db did not start: it exited with code 143"} {
		synctest.Test(t, func(t *testing.T) {
			api := dockertest.New()
			s, service := outlastItsSandbox(t, api)
			api.Before("ContainerInspect", func(context.Context, string) error {
				if exits--; exits >= 0 {
					api.Exit(service.ID, 143)
				}
				return nil
			})
			if err := StartAll(t.Context(), api, s); want != "" {
				assert.ErrorContains(t, err, want)
			} else {
				assert.NilError(t, err)
				assert.Check(t, api.Container(service.ID).State.Running)
			}
		})
	}
}
