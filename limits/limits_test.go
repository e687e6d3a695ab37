package limits

import (
	"context"
	"errors"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/sandbox"
)

const (
	cpu = 1e9
	gib = 1 << 30
)

var shop = Project{Name: "shop", Configured: Caps{CPUs: 2 * cpu, Memory: 2 * gib}}

func addSandbox(api *dockertest.Engine, name string, settings container.Resources) {
	api.AddContainer(dockertest.Container{
		Name: name, Labels: map[string]string{sandbox.LabelProject: shop.Name},
		HostConfig: container.HostConfig{Resources: settings},
	})
}

func limitsOf(api *dockertest.Engine, name string) Caps {
	return Of(api.Container(name).HostConfig.Resources)
}

func set(t *testing.T, api *dockertest.Engine, name string, change Change) Outcome {
	t.Helper()
	outcomes, err := Set(t.Context(), api, shop, []string{name}, change)
	assert.NilError(t, err)
	return outcomes[0]
}

// onlySandbox returns the report on the project's one sandbox.
func onlySandbox(t *testing.T, api *dockertest.Engine) Sandbox {
	t.Helper()
	report, err := Read(t.Context(), api, shop)
	assert.NilError(t, err)
	assert.Equal(t, len(report.Sandboxes), 1)
	return report.Sandboxes[0]
}

func TestApplyLowersLimitsButLeavesOwnOnes(t *testing.T) {
	api := dockertest.New()
	addSandbox(api, "unlimited", container.Resources{})
	addSandbox(api, "lower", Caps{CPUs: cpu, Memory: gib}.Resources())
	addSandbox(api, "swaps", container.Resources{NanoCPUs: cpu, Memory: gib, MemorySwap: -1})
	addSandbox(api, "own", container.Resources{})
	api.AddContainer(dockertest.Container{Name: "unrelated"})
	assert.NilError(t, set(t, api, "own", Change{Caps: Caps{Memory: 4 * gib}}).Err)

	_, outcomes, err := Apply(t.Context(), api, shop, nil, false)
	assert.NilError(t, err)
	assert.Equal(t, len(outcomes), 3)
	assert.DeepEqual(t, limitsOf(api, "unlimited"), shop.Configured)
	assert.DeepEqual(t, limitsOf(api, "lower"), Caps{CPUs: cpu, Memory: gib})
	assert.Equal(t, api.Container("swaps").HostConfig.MemorySwap, int64(gib))
	assert.DeepEqual(t, limitsOf(api, "own"), Caps{CPUs: 2 * cpu, Memory: 4 * gib})
	assert.DeepEqual(t, limitsOf(api, "unrelated"), Caps{})

	report, err := Read(t.Context(), api, shop)
	assert.NilError(t, err)
	sum, unlimited := report.Committed(Memory)
	assert.Equal(t, sum, int64(8*gib))
	assert.Equal(t, unlimited, 0)
}

func TestApplyOnCgroupV1ReadsNoStats(t *testing.T) {
	api := dockertest.New()
	api.ChangeInfo(func(info *system.Info) { info.CgroupVersion = "1" })
	addSandbox(api, "box", container.Resources{})
	_, _, err := Apply(t.Context(), api, shop, nil, false)
	assert.NilError(t, err)
	assert.DeepEqual(t, limitsOf(api, "box"), shop.Configured)
	assert.Equal(t, len(api.Calls("ContainerStats")), 0)
}

func TestSetRefusesAMemoryLimitBelowCurrentUse(t *testing.T) {
	api := dockertest.New()
	addSandbox(api, "box", container.Resources{})
	api.SetStats("box", container.StatsResponse{MemoryStats: container.MemoryStats{Usage: 2 * gib}})
	change := Change{Caps: Caps{Memory: gib, PIDs: 50}}

	assert.ErrorContains(t, set(t, api, "box", change).Err, "it uses 2GiB, so a memory limit of 1GiB could kill it")
	assert.DeepEqual(t, limitsOf(api, "box"), Caps{PIDs: 50})
	assert.DeepEqual(t, onlySandbox(t, api).ByName, []Resource{PIDs})

	api.Fail("ContainerStats", errors.New("busy"))
	assert.ErrorContains(t, set(t, api, "box", change).Err, "memory use cannot be read")

	change.Force = true
	assert.NilError(t, set(t, api, "box", change).Err)
	assert.DeepEqual(t, limitsOf(api, "box"), change.Caps)
	assert.Equal(t, len(api.NetworkNames()), 1, "each mark replaces the one before")
}

func TestSetRecordsTheLimitBeforeTheUpdate(t *testing.T) {
	api := dockertest.New()
	addSandbox(api, "box", container.Resources{})
	marksAtUpdate := 0
	api.Before("ContainerUpdate", func(context.Context, string) error {
		marksAtUpdate = len(api.NetworkNames())
		return errors.New("busy")
	})
	assert.ErrorContains(t, set(t, api, "box", Change{Caps: Caps{CPUs: cpu}}).Err, "busy")
	assert.Equal(t, marksAtUpdate, 1)
	assert.Equal(t, len(api.NetworkNames()), 0, "a limit that was not applied must not stay recorded")
}

func TestSetNoticesALimitThatTheKernelLacks(t *testing.T) {
	api := dockertest.New()
	api.ChangeInfo(func(info *system.Info) { info.PidsLimit = false })
	addSandbox(api, "box", container.Resources{})
	outcome := set(t, api, "box", Change{Caps: Caps{PIDs: 50, CPUs: 1e9}})
	assert.ErrorContains(t, outcome.Err, "cannot enforce these limits, so no sandbox has them: pids 50.")
	assert.DeepEqual(t, outcome.After, Caps{CPUs: 1e9})
}

func TestSetRefusesBadRequests(t *testing.T) {
	api := dockertest.New()
	addSandbox(api, "box", container.Resources{})
	api.AddContainer(dockertest.Container{Name: "theirs", Labels: map[string]string{sandbox.LabelProject: "other"}})

	_, err := Set(t.Context(), api, shop, nil, Change{})
	assert.Error(t, err, "no sandbox is named")
	_, err = Set(t.Context(), api, shop, []string{"box"}, Change{Caps: Caps{Memory: 9 * gib}})
	assert.Error(t, err, "a memory limit of 9GiB is more than the engine has (8GiB)")
	assert.ErrorContains(t, set(t, api, "theirs", Change{Caps: Caps{PIDs: 5}}).Err, "other")
	assert.Equal(t, len(api.Calls("ContainerUpdate")), 0)
}

func TestSetDefaults(t *testing.T) {
	api := dockertest.New()
	addSandbox(api, "box", container.Resources{})
	setDefaults := func(caps Caps, newOnly bool) []Outcome {
		t.Helper()
		returned, outcomes, err := SetDefaults(t.Context(), api, shop, Change{Caps: caps}, newOnly)
		assert.NilError(t, err)
		read, err := ReadDefaults(t.Context(), api, shop)
		assert.NilError(t, err)
		assert.DeepEqual(t, read, returned)
		return outcomes
	}

	setDefaults(Caps{Memory: gib}, true)
	assert.DeepEqual(t, limitsOf(api, "box"), Caps{})
	setDefaults(Caps{Memory: gib}, false)
	assert.DeepEqual(t, limitsOf(api, "box"), Caps{Memory: gib})

	// The configured limit applies again, and the project needs no mark.
	setDefaults(Caps{Memory: 0}, false)
	assert.DeepEqual(t, limitsOf(api, "box"), Caps{Memory: 2 * gib})
	assert.Equal(t, len(api.NetworkNames()), 0)

	// Removing a default leaves a sandbox's own limit, but setting a default replaces it.
	assert.NilError(t, set(t, api, "box", Change{Caps: Caps{PIDs: 50}}).Err)
	setDefaults(Caps{PIDs: 0}, false)
	assert.Equal(t, limitsOf(api, "box")[PIDs], int64(50))
	assert.DeepEqual(t, setDefaults(Caps{PIDs: 99}, false)[0].Notes, []string{"this replaces its own pids limit of 50"})
	assert.Equal(t, limitsOf(api, "box")[PIDs], int64(99))
	assert.Equal(t, len(onlySandbox(t, api).ByName), 0)
}

func TestDefaultsAreLoweredToTheEnginesTotal(t *testing.T) {
	api := dockertest.New()
	defaults, err := ReadDefaults(t.Context(), api, Project{Name: "shop", Configured: Caps{CPUs: 16 * cpu}})
	assert.NilError(t, err)
	assert.Equal(t, defaults.Caps.String(), "cpus 4")
	assert.DeepEqual(t, defaults.Notes, []string{"the cpus limit of 16 is lowered to the engine's 4"})
	assert.Equal(t, defaults.Source(CPUs, "harness.yaml"), "harness.yaml")
}

func TestTranslate(t *testing.T) {
	type settings = container.Resources
	for name, tc := range map[string]struct {
		old  settings
		want Caps
		sent settings
	}{
		"CPUs":             {settings{}, Caps{CPUs: cpu}, settings{NanoCPUs: cpu}},
		"CPUs by quota":    {settings{CPUQuota: 1, CPUPeriod: 50_000}, Caps{CPUs: 2 * cpu}, settings{CPUQuota: 100_000}},
		"remove a quota":   {settings{CPUQuota: 50_000}, Caps{CPUs: 0}, settings{CPUQuota: -1}},
		"remove CPUs":      {settings{NanoCPUs: cpu}, Caps{CPUs: 0}, settings{NanoCPUs: 4 * cpu}},
		"remove memory":    {settings{Memory: gib}, Caps{Memory: 0}, settings{Memory: 8 * gib, MemorySwap: 8 * gib}},
		"remove processes": {settings{}, Caps{PIDs: 0}, settings{PidsLimit: new(int64(-1))}},
		"nothing to undo":  {settings{}, Caps{CPUs: 0, Memory: 0}, settings{}},
		"below the reservation": {
			settings{MemoryReservation: 2 * gib},
			Caps{Memory: gib},
			settings{Memory: gib, MemorySwap: gib, MemoryReservation: gib},
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.DeepEqual(t, translate(tc.old, tc.want, Caps{CPUs: 4 * cpu, Memory: 8 * gib}).settings, tc.sent)
		})
	}
}

func TestParse(t *testing.T) {
	value, err := Memory.Parse("4g")
	assert.NilError(t, err)
	assert.Equal(t, value, int64(4*gib))
	_, err = CPUs.Parse("0.05")
	assert.Error(t, err, `"0.05" is below the minimum limit of 0.1`)
}
