package containers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/sandbox"
)

func ours(more ...string) map[string]string {
	labels := map[string]string{sandbox.LabelProject: "shop"}
	for pair := range slices.Chunk(more, 2) {
		labels[pair[0]] = pair[1]
	}
	return labels
}

func read(t *testing.T, api client.APIClient, query backend.Query) map[string]Sandbox {
	t.Helper()
	query.Project = "shop"
	survey, err := Read(t.Context(), api, query)
	assert.NilError(t, err)
	byName := map[string]Sandbox{}
	for _, s := range survey.Sandboxes {
		byName[s.Name] = s
	}
	return byName
}

func names(byName map[string]Sandbox) string {
	return strings.Join(slices.Sorted(maps.Keys(byName)), " ")
}

func TestAContainerThatOnlyInheritedItsLabelsIsNoSandbox(t *testing.T) {
	api := dockertest.New()
	api.AddImage(dockertest.Image{Tags: []string{"committed"}, Labels: ours(sandbox.LabelID, "original")})
	api.AddContainer(dockertest.Container{Name: "inherited", Image: "committed", Labels: ours(sandbox.LabelID, "original")})
	api.AddContainer(dockertest.Container{Name: "own", Image: "committed", Labels: ours(sandbox.LabelID, "new")})
	api.AddContainer(dockertest.Container{Name: "plain", Labels: ours()})
	api.AddContainer(dockertest.Container{Name: "db"})
	assert.Check(t, is.Equal(names(read(t, api, backend.Query{Others: true})), "own plain"))

	_, _, err := Find(t.Context(), api, "shop", "db")
	assert.Check(t, is.ErrorIs(err, sandbox.ErrNotFound))
	assert.Check(t, is.ErrorContains(err, "db is a container, but no sandbox"))
}

func TestAFactThatCannotBeReadKeepsTheSandbox(t *testing.T) {
	errEngine := errors.New("the engine failed")
	for want, arrange := range map[string]func(*dockertest.Engine){
		"its image is gone":    func(api *dockertest.Engine) { api.Fail("ImageInspect", dockertest.NotFound("No such image")) },
		"reading its image":    func(api *dockertest.Engine) { api.Fail("ImageInspect", errEngine) },
		"inspecting it: the":   func(api *dockertest.Engine) { api.Fail("ContainerInspect", errEngine) },
		"inspecting its execs": func(api *dockertest.Engine) { api.AddExec("a", "sh"); api.Fail("ExecInspect", errEngine) },
		"inspecting it: parsing time": func(api *dockertest.Engine) {
			api.ChangeContainer("a", func(c *container.InspectResponse) { c.State.FinishedAt = "yesterday" })
		},
		"has a mark that this release cannot read": func(api *dockertest.Engine) {
			api.AddNetwork(dockertest.Network{Name: "mark", ConfigOnly: true, Labels: map[string]string{
				"harness.mark": "keep", "harness.mark.version": "2",
				"harness.mark.project": "shop", "harness.mark.sandbox": api.Container("a").ID,
			}})
		},
	} {
		api := dockertest.New()
		api.AddContainer(dockertest.Container{Name: "a", Labels: ours(sandbox.LabelTTL, "0"), Created: time.Now().Add(-time.Hour)})
		judge := func() sandbox.Judgement {
			return sandbox.Judge(read(t, api, backend.Query{})["a"].Facts(), sandbox.Rules{Project: "shop"}, time.Now())
		}
		assert.Check(t, is.Equal(judge().Verdict, sandbox.LeftOver))
		arrange(api)
		assert.Check(t, is.Equal(judge().Verdict, sandbox.Kept), want)
		assert.Check(t, is.Contains(judge().Reason, want))
	}
}

func TestAListingThatFailsGivesNoSandboxes(t *testing.T) {
	for _, method := range []string{"Info", "NetworkList", "ContainerList"} {
		api := dockertest.New()
		api.AddContainer(dockertest.Container{Labels: ours()})
		api.Fail(method, errors.New("the engine failed"))
		survey, err := Read(t.Context(), api, backend.Query{Project: "shop"})
		assert.Check(t, err != nil && survey.Sandboxes == nil, method)
	}
}

func TestASandboxThatGoesWhileItIsReadIsLeftOut(t *testing.T) {
	api := dockertest.New()
	api.AddContainer(dockertest.Container{Name: "a", Labels: ours()})
	api.Before("ContainerInspect", func(_ context.Context, id string) error { api.RemoveContainer(id); return nil })
	_, _, err := Find(t.Context(), api, "shop", "a")
	assert.Check(t, is.ErrorIs(err, sandbox.ErrNotFound))
}

func TestOtherProgramsSandboxesAreShownWithoutTheirSidecars(t *testing.T) {
	api := dockertest.New()
	for name, labels := range map[string]map[string]string{
		"c1": {labelOpenShellID: "1", labelOpenShellName: "reviewer"},
		"c2": {labelOpenShellID: "1", labelOpenShellRole: "supervisor"},
		"c3": {labelOpenSandboxID: "box-3"},
		"c4": {labelOpenSandboxSidecar: "box-3"},
		"c5": {labelOpenSandboxSidecar: "alone"},
	} {
		api.AddContainer(dockertest.Container{Name: name, Labels: labels})
	}
	assert.Check(t, is.Len(read(t, api, backend.Query{}), 0))
	all := read(t, api, backend.Query{Others: true})
	assert.Check(t, is.Equal(names(all), "alone box-3 reviewer"))
	assert.Check(t, all["reviewer"].Manager == sandbox.OpenShell && all["reviewer"].Sidecars[0].ContainerName == "c2")
	assert.Check(t, all["box-3"].Manager == sandbox.OpenSandbox && all["box-3"].Sidecars[0].ContainerName == "c4")
}

func TestDockersSettingsBecomeFacts(t *testing.T) {
	api := dockertest.New()
	api.AddContainer(dockertest.Container{
		Name: "old", Image: "shop-agent:1", Labels: ours(), Config: container.Config{StopTimeout: new(-1)},
		HostConfig: container.HostConfig{AutoRemove: true, Resources: container.Resources{CPUQuota: 25_000, CPUPeriod: 50_000, PidsLimit: new(int64(-1))}},
	})
	api.AddContainer(dockertest.Container{Name: "new", Image: "shop-agent:2", Labels: ours(), Config: container.Config{StopTimeout: new(60)}})
	all := read(t, api, backend.Query{CurrentImages: []string{"shop-agent:2", "shop-unbuilt:2"}})
	old, current := all["old"], all["new"]
	assert.Check(t, old.Outdated && old.AutoRemove && old.NeverKilled && old.StopTimeout == defaultStopTimeout)
	assert.Check(t, is.Equal(old.Limits, sandbox.Limits{NanoCPUs: 5e8}))
	assert.Check(t, !current.Outdated && current.StopTimeout == time.Minute)
}

func TestOnlyASandboxThatNeitherLogsNorComputesIsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := dockertest.New()
		ids := map[string]string{}
		for _, name := range []string{"quiet", "logs", "computes", "unreadable"} {
			ids[api.AddContainer(dockertest.Container{Name: name, Labels: ours()})] = name
		}
		began := time.Now()
		time.Sleep(2 * time.Hour)
		api.AddContainer(dockertest.Container{Name: "young", Labels: ours()})
		api.Log("logs", "still here")
		api.Before("ContainerStats", func(_ context.Context, id string) error {
			var stats container.StatsResponse
			switch ids[id] {
			case "unreadable":
				return errors.New("the engine failed")
			case "computes":
				stats.CPUStats.CPUUsage.TotalUsage = uint64(time.Since(began) / 2)
			}
			api.SetStats(id, stats)
			return nil
		})

		all := read(t, api, backend.Query{Idle: new(time.Hour)})
		for name, s := range all {
			assert.Check(t, is.Equal(s.Quiet, name == "quiet"), name)
		}
		api.Log("quiet", "awake again")
		assert.Check(t, !StillQuiet(t.Context(), api, all["quiet"].Sandbox, time.Hour, time.Now()))
	})
}

func TestAStartWithTheEngineIsNoPersonsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, engineStarted := dockertest.New(), time.Now().Add(-10*time.Minute)
		for name, started := range map[string]time.Duration{"policy": 2 * time.Second, "person": 5 * time.Minute, "no-policy": 2 * time.Second} {
			c := dockertest.Container{Name: name, Labels: ours(), Created: engineStarted.Add(-time.Hour), Started: engineStarted.Add(started)}
			if name != "no-policy" {
				c.HostConfig.RestartPolicy.Name = container.RestartPolicyAlways
			}
			api.AddContainer(c)
			api.ChangeContainer(name, func(c *container.InspectResponse) {
				c.State.FinishedAt = engineStarted.Add(-time.Second).Format(time.RFC3339Nano)
			})
		}
		for name, s := range read(t, bridgeSince{api, engineStarted}, backend.Query{}) {
			assert.Check(t, is.Equal(s.Restarted, name == "policy"), name)
		}
	})
}

// bridgeSince is an engine that started at a given time.
type bridgeSince struct {
	*dockertest.Engine

	created time.Time
}

func (e bridgeSince) NetworkInspect(context.Context, string, client.NetworkInspectOptions) (result client.NetworkInspectResult, _ error) {
	result.Network.Created = e.created
	return result, nil
}

func TestTheOutputOfAnAbandonedSandboxIsRead(t *testing.T) {
	api := dockertest.New()
	api.AddContainer(dockertest.Container{Name: "abandoned", Labels: ours(sandbox.LabelTTL, "0")})
	api.AddContainer(dockertest.Container{Name: "leased", Labels: ours(sandbox.LabelTTL, "1h")})
	before := time.Now()
	api.Log("abandoned", "someone is typing")
	assert.Check(t, !read(t, api, backend.Query{})["abandoned"].LastOutput.Before(before))
	assert.Check(t, is.Len(api.Calls("ContainerLogs"), 1))

	api.Fail("ContainerLogs", errdefs.ErrNotImplemented)
	assert.Check(t, read(t, api, backend.Query{})["abandoned"].Unreadable)
	api.Fail("ContainerLogs", errors.New("the engine failed"))
	assert.Check(t, is.ErrorContains(read(t, api, backend.Query{})["abandoned"].Unreadable, "reading its log"))
}
