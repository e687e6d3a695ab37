package images

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"

	"github.com/docker-harness/docker-harness/internal/base/seeded"
)

var now = time.Date(2026, 1, 10, 0, 0, 0, 0, time.UTC)

// ascending is the order that the judgement has to find for itself.
var (
	ascending = []string{"0.9", "0.10.0", "1.0.0-rc.2", "1.0.0-rc.10", "1.0.0", "1.2", "1.10", "v2.1"}
	unranked  = []string{"dev", "3f2a1bc", "1234567", "feature/x"}
)

func built(version string) facts {
	tag := "p-agent:" + Tag(version)
	return facts{id: version, tags: []string{tag}, stamp: &stamp{Name: "agent", Version: version, Tags: []string{tag}}, lastTagged: now}
}

func projectAt(version string, keep int) Project {
	return Project{Name: "p", Version: version, Images: []Spec{{Name: "agent", Repository: "docker.io/library/p-agent", Keep: keep}}}
}

func TestOnlyLowerVersionsAreSuperseded(t *testing.T) {
	var all []facts
	for _, version := range slices.Concat(ascending, unranked) {
		all = append(all, built(version))
	}
	for current := range ascending {
		for i, judged := range judge(projectAt(ascending[current], 1), all, Policy{MinAge: time.Hour}, now) {
			want := Kept
			// A pre-release does not replace a release.
			inDoubt := strings.Contains(ascending[current], "-rc") && !strings.Contains(judged.ID, "-rc")
			if i == current {
				want = Current
			} else if i < current-1 && !inDoubt {
				want = Superseded
			}
			assert.Check(t, is.Equal(judged.Verdict, want), "%s at %s: %s", judged.ID, ascending[current], judged.Reason)
		}
	}
}

func TestNothingNeededIsRemovable(t *testing.T) {
	removable := 0
	seeded.Check(t, func(t *rapid.T) {
		rarely := func(name string) bool { return rapid.IntRange(0, 7).Draw(t, name) == 7 }
		versions := rapid.SliceOfNDistinct(rapid.SampledFrom(slices.Concat(ascending, unranked)), 1, 8, rapid.ID).Draw(t, "versions")
		project := projectAt(versions[0], rapid.IntRange(0, 2).Draw(t, "keep"))
		policy := Policy{MinAge: time.Hour, IncludeKept: rarely("include kept")}
		var all []facts
		for i, version := range versions {
			f := built(version)
			f.lastTagged = now.Add(-time.Duration(rapid.IntRange(0, 3).Draw(t, "age")) * 40 * time.Minute)
			f.isParent = rarely("parent")
			if rarely("untagged") {
				f.tags = nil
			}
			if rarely("own tag") {
				f.tags = append(f.tags, fmt.Sprint("p-agent:mine", i))
			}
			if rarely("used") {
				f.users = []string{"someone"}
			}
			if rarely("foreign") {
				f.stamp = nil
			}
			if rarely("named by a checkout") {
				f.namedBy = naming{reason: "another checkout", uncertain: rarely("that cannot be read")}
			}
			if rarely("unreadable") {
				f.readErr = errors.New("fault")
			}
			all = append(all, f)
		}
		var survivors []facts
		for i, judged := range judge(project, all, policy, now) {
			f := all[i]
			assert.Assert(t, judged.Reason != "")
			if !judged.Verdict.Removable() {
				survivors = append(survivors, f)
				continue
			}
			removable++
			assert.Assert(t, f.stamp != nil && f.readErr == nil && f.users == nil && !f.isParent)
			assert.Assert(t, slices.Contains(all[0].tags, "p-agent:"+Tag(project.Version)), "there is no current image")
			if f.tags == nil {
				continue
			}
			assert.Assert(t, i > 0 && slices.Equal(f.tags, f.stamp.Tags) && f.namedBy == naming{})
			if own, current := slices.Index(ascending, versions[i]), slices.Index(ascending, versions[0]); own >= 0 && current >= 0 {
				assert.Assert(t, own < current || policy.IncludeKept)
			} else {
				assert.Assert(t, now.Sub(f.lastTagged) >= policy.MinAge)
			}
		}
		for _, again := range judge(project, survivors, policy, now) {
			assert.Assert(t, !again.Verdict.Removable(), "a second prune would take %s", again.ID)
		}
	})
	assert.Assert(t, removable > 100, "only %d cases were removable", removable)
}

func TestAReleaseOutlastsThePreReleasesAfterIt(t *testing.T) {
	all := []facts{built("1.1.0"), built("1.2.0"), built("1.3.0-rc.1"), built("1.3.0-rc.2")}
	var verdicts []Verdict
	for _, judged := range judge(projectAt("1.3.0-rc.2", 0), all, Policy{MinAge: time.Hour}, now.Add(2*time.Hour)) {
		verdicts = append(verdicts, judged.Verdict)
	}
	assert.DeepEqual(t, verdicts, []Verdict{Superseded, Kept, Superseded, Current})
}

func TestTheHighestVersionStaysWhileTheProjectIsOnABranch(t *testing.T) {
	all := []facts{built("dev"), built("1.1.0"), built("1.2.0"), built("1.3.0-gpu")}
	verdicts := func(policy Policy) (verdicts []Verdict) {
		for _, judged := range judge(projectAt("dev", 0), all, policy, now.Add(2*time.Hour)) {
			verdicts = append(verdicts, judged.Verdict)
		}
		return verdicts
	}
	assert.DeepEqual(t, verdicts(Policy{MinAge: time.Hour}), []Verdict{Current, Superseded, Kept, Kept})
	assert.DeepEqual(t, verdicts(Policy{MinAge: time.Hour, IncludeKept: true}), []Verdict{Current, Superseded, Superseded, Superseded})
	assert.DeepEqual(t, verdicts(Policy{MinAge: 3 * time.Hour, IncludeKept: true}), []Verdict{Current, Kept, Kept, Kept})
}
