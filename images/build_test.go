package images

import (
	"errors"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestAMistakeInOneImageStopsEveryBuild(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for cause, change := range map[string]func(*Spec){
		"cannot read its Dockerfile": func(s *Spec) { s.Dockerfile = missing },
		"cannot read its context":    func(s *Spec) { s.Context = missing },
		"cannot read the context a":  func(s *Spec) { s.Contexts = map[string]string{"a": "oci-layout://" + missing} },
		"reading a secret":           func(s *Spec) { s.Secrets = []Secret{{ID: "a", File: missing}} },
		"start ssh-agent":            func(s *Spec) { s.SSH = []SSH{{ID: "a", Paths: []string{missing}}} },
		"secret a: the environment variable HARNESS_TEST_NEVER_SET is not set": func(s *Spec) {
			s.Secrets = []Secret{{ID: "a", Env: "HARNESS_TEST_NEVER_SET"}}
		},
	} {
		f := newFixture(t, "good", "FROM scratch", "bad", "FROM scratch")
		change(&f.project.Images[1])
		_, err := Build(t.Context(), f.api, f.project, BuildOptions{})
		assert.Check(t, is.ErrorIs(err, ErrNotStarted))
		assert.Check(t, is.ErrorContains(err, "image bad: "))
		assert.Check(t, is.ErrorContains(err, cause))
		assert.Check(t, is.Len(f.api.Calls("NetworkCreate"), 0))
	}
}

func TestAProjectWithoutImagesCannotBeBuilt(t *testing.T) {
	f := newFixture(t)
	_, err := Build(t.Context(), f.api, f.project, BuildOptions{})
	assert.ErrorIs(t, err, ErrNoImages)
}

// The engine in memory has no BuildKit, so every build that starts fails.
func TestAFailedBuildLeavesTheEngineAsItWas(t *testing.T) {
	f := newFixture(t, "agent", "FROM scratch", "child", "FROM agent")
	f.addVersions("2.0")
	built, err := Build(t.Context(), f.api, f.project, BuildOptions{Job: "a", HoldFor: longestBuild})
	assert.Check(t, is.Len(built, 0))
	failures, ok := errors.AsType[BuildError](err)
	assert.Assert(t, ok, "%v", err)
	assert.Check(t, is.Len(failures, 2))
	assert.Check(t, is.ErrorContains(err, "\nimage child: not built, because agent failed"))
	assert.Check(t, is.Len(f.api.Calls("ImageTag"), 1), "the current image was not protected")
	assert.Check(t, is.DeepEqual(f.api.ImageTags(), []string{currentTag}))
	assert.Check(t, is.Len(f.marks(), 0))
}
