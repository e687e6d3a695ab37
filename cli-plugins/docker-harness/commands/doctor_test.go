package commands

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/doctor"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestDoctorShowsProblemsWithTheirFixes(t *testing.T) {
	p := newRunProject(t)
	t.Setenv("API_KEY", "")
	// The engine in memory has no BuildKit.
	p.run("doctor", "--no-probe", "--build-images").exits(exitFailed).
		prints("fail  buildkit", "warn  env", "fix: export API_KEY", "1 failure, 1 warning").says("nothing was built")
	assert.Check(t, is.Len(p.api.Calls("ContainerCreate"), 0))
}

func TestAWarningIsAFailureOnlyWithStrict(t *testing.T) {
	warning, info := checkRow{Result: doctor.Result{Status: doctor.Warn}}, checkRow{Result: doctor.Result{Status: doctor.Info}}
	assert.Check(t, !doctorOptions{}.isFailure(warning))
	assert.Check(t, doctorOptions{strict: true}.isFailure(warning))
	assert.Check(t, !doctorOptions{strict: true}.isFailure(info))
}

func TestDoctorStillChecksTheEngineIfTheConfigurationIsBroken(t *testing.T) {
	p := newTestProject(t, "sandboxes: {min-agee: 0}")
	results := jsonRows[doctor.Result](p.run("doctor", "--no-probe", "--format", "json").exits(exitFailed))
	has := func(status doctor.Status, detail string) bool {
		return slices.ContainsFunc(results, func(r doctor.Result) bool { return r.Status == status && strings.Contains(r.Detail, detail) })
	}
	assert.Check(t, has(doctor.Fail, "min-agee"), results)
	assert.Check(t, has(doctor.OK, "28.5.2"), results)
}

func TestDoctorInGitHubActions(t *testing.T) {
	p := newRunProject(t)
	p.contexts = map[string]*dockertest.Engine{"up": p.api}
	t.Setenv("GITHUB_ACTIONS", "true")
	t.Setenv("GITHUB_STEP_SUMMARY", filepath.Join(p.dir, "summary.md"))
	result := p.run("doctor", "--no-probe", "--contexts", "up,unknown", "--format", "json").exits(exitFailed)
	rows := jsonRows[checkRow](result.says("::error ", "there is no such context"))
	assert.Check(t, is.Equal(rows[0].Context, "up"))
	assert.Check(t, is.Equal(rows[len(rows)-1].Context, "unknown"))
	assert.Check(t, is.Contains(p.read("summary.md"), "docker harness doctor: "))
}
