package images

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

// deadOwner names a process that had this one's PID, and so is certainly gone.
func deadOwner(t *testing.T) string {
	token, err := owner.Token(os.Getpid())
	assert.NilError(t, err)
	parts := strings.Split(token, ":")
	parts[2] = "0"
	return strings.Join(parts, ":")
}

func TestWhichMarksKeepAVersion(t *testing.T) {
	includeKept := Policy{MinAge: time.Hour, IncludeKept: true}
	for name, c := range map[string]struct {
		kind   string
		age    time.Duration
		fields []string
		policy Policy
		want   Verdict
	}{
		"a build":                         {"build", time.Hour, []string{"for", "6h"}, includeKept, Kept},
		"a build of another version":      {"build", 0, []string{"for", "6h", "image-version", "0.9"}, defaultPolicy, Superseded},
		"a build of another project":      {"build", 0, []string{"for", "6h", "project", "other"}, defaultPolicy, Superseded},
		"a build that has expired":        {"build", 7 * time.Hour, []string{"for", "6h"}, defaultPolicy, Superseded},
		"a build whose process is gone":   {"build", 0, []string{"for", "6h", "owner", deadOwner(t)}, defaultPolicy, Superseded},
		"a sandbox that is being created": {"create", 0, []string{"for", "1m"}, includeKept, Kept},
		"a reservation":                   {"hold", 59 * time.Minute, []string{"for", "2h"}, defaultPolicy, Kept},
		"a reservation above min-age":     {"hold", 61 * time.Minute, []string{"for", "2h"}, defaultPolicy, Superseded},
		"a reservation that has expired":  {"hold", 2 * time.Minute, []string{"for", "1m"}, defaultPolicy, Superseded},
		"a reservation with IncludeKept":  {"hold", 0, []string{"for", "2h"}, includeKept, Superseded},
		"an unknown kind":                 {"new-kind", time.Hour, []string{"for", "1m"}, includeKept, Kept},
		"an unknown format":               {"hold", time.Hour, []string{"for", "1m", "version", "2"}, includeKept, Kept},
	} {
		f, old := upgraded(t)
		f.addMark(c.kind, c.age, append([]string{"image-version", "1.0"}, c.fields...)...)
		assert.Check(t, is.Equal(f.judged(old, c.policy).Verdict, c.want), name)
	}
}

// startBuild claims a version as a build does. Time moves on after each step, so that the marks have an order.
func (f *fixture) startBuild(version string, options BuildOptions) (finish func(built bool)) {
	b := &builder{api: f.api, project: f.project, options: options}
	b.project.Version = version
	end, err := b.claim(f.Context())
	assert.NilError(f, err)
	time.Sleep(time.Second)
	return func(built bool) {
		assert.NilError(f, end(built))
		time.Sleep(time.Second)
	}
}

func TestWhichMarksABuildLeaves(t *testing.T) {
	local := BuildOptions{HoldFor: time.Hour}
	job := func(name string) BuildOptions { return BuildOptions{HoldFor: time.Hour, Job: name} }
	for name, c := range map[string]struct {
		play func(f *fixture)
		want []string
	}{
		"while it runs":     {func(f *fixture) { f.startBuild("1.0", local) }, []string{"build 1.0"}},
		"alone":             {func(f *fixture) { f.startBuild("1.0", local)(true) }, nil},
		"in a job":          {func(f *fixture) { f.startBuild("1.0", job("a"))(true) }, []string{"hold 1.0"}},
		"if it fails":       {func(f *fixture) { f.startBuild("1.0", job("a"))(false) }, nil},
		"without a HoldFor": {func(f *fixture) { f.startBuild("1.0", BuildOptions{Job: "a"})(true) }, nil},
		"if the image never reaches the engine": {func(f *fixture) {
			f.startBuild("1.0", BuildOptions{Builder: remoteBuilder, Push: true, HoldFor: time.Hour, Job: "a"})(true)
		}, nil},
		"beside a build of another version": {func(f *fixture) {
			first, second := f.startBuild("1.0", local), f.startBuild("2.0", local)
			first(true)
			second(true)
		}, []string{"hold 1.0", "hold 2.0"}},
		"beside a build of the same version": {func(f *fixture) {
			first, second := f.startBuild("1.0", local), f.startBuild("1.0", local)
			first(true)
			second(true)
		}, nil},
		"after a job has finished": {func(f *fixture) {
			f.startBuild("1.0", job("a"))(true)
			f.startBuild("2.0", local)(true)
		}, []string{"hold 1.0"}},
		"a job replaces only its own reservation": {func(f *fixture) {
			f.startBuild("1.0", job("a"))(true)
			f.startBuild("2.0", job("b"))(true)
			f.startBuild("3.0", job("a"))(true)
		}, []string{"hold 2.0", "hold 3.0"}},
		"a failed build leaves its job's reservation": {func(f *fixture) {
			f.startBuild("1.0", job("a"))(true)
			f.startBuild("2.0", job("a"))(false)
		}, []string{"hold 1.0"}},
		"expired marks are removed": {func(f *fixture) {
			f.startBuild("1.0", job("a"))(true)
			f.startBuild("2.0", local)
			f.addCheckoutMark(f.dir, "1.5")
			time.Sleep(longestBuild)
			f.startBuild("3.0", local)(true)
		}, []string{"checkout 1.5"}},
		"a mark of a later release is never removed": {func(f *fixture) {
			f.addMark("hold", 2*time.Hour, "version", "2", "image-version", "1.0", "job", "a", "for", "1h")
			f.startBuild("2.0", job("a"))(true)
		}, []string{"hold 1.0", "hold 2.0"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				c.play(f)
				assert.DeepEqual(t, f.marks(), c.want)
			})
		})
	}
}

func TestAClaimIsRemovedWhateverGoesWrong(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	end, err := (&builder{api: f.api, project: f.project}).claim(ctx)
	assert.NilError(t, err)
	cancel()
	f.api.Fail("NetworkList", errFault)
	assert.ErrorIs(t, end(true), errFault)
	assert.Check(t, is.Len(f.marks(), 0))
}

func TestNothingIsBuiltWithoutAClaim(t *testing.T) {
	f := newFixture(t, "agent", "FROM scratch")
	f.api.Fail("NetworkCreate", errFault)
	_, err := Build(t.Context(), f.api, f.project, BuildOptions{})
	assert.Check(t, is.ErrorIs(err, ErrNotStarted))
	assert.Check(t, is.ErrorIs(err, errFault))
	assert.Check(t, is.Len(f.api.Calls("ImageInspect"), 0))
}
