package devcontainer

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"go.yaml.in/yaml/v3"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

// FuzzRead checks that any file gives either a message of one line,
// or a harness.yaml that contains what was read and no other key.
func FuzzRead(f *testing.F) {
	f.Add(sample(f))
	f.Add(withOptions)
	f.Add(`{"image": "debian:12", "containerUser": "1:1"}`)
	f.Add(`{"dockerFile": "Dockerfile", "build": {"target": "a\nlimits: {}", "args": {"A": "\"\n\u001b[2J\u0085\u2028\ufeff\ud800 #: *x"}}}`)
	root := newRoot(f)
	f.Fuzz(func(t *testing.T, content string) {
		result, err := Read(root, write(t, root, usualPath, content))
		if err != nil {
			assert.Assert(t, strings.HasPrefix(err.Error(), usualPath+":") && !strings.ContainsFunc(err.Error(), text.Unsafe), "%q", err)
			return
		}
		rendered, err := scaffold.Render("harness.yaml", scaffold.Project{Project: "shop", Environment: result.Environment, OwnDockerfile: true, Source: content})
		assert.NilError(t, err)
		var file struct {
			Project string
			Images  struct{ Agent *scaffold.Build }

			Sandboxes struct{ Image, User, Workspace, MinAge, KeepFailed string }
		}
		// The decoder knows the fields by their names in lower case.
		keys := strings.NewReplacer("\n    extra-hosts:", "\n    extrahosts:", "\n  min-age:", "\n  minage:", "\n  keep-failed:", "\n  keepfailed:")
		decoder := yaml.NewDecoder(strings.NewReader(keys.Replace(string(rendered))))
		decoder.KnownFields(true)
		assert.NilError(t, decoder.Decode(&file), "%s", rendered)
		read := scaffold.Environment{Build: file.Images.Agent, Image: file.Sandboxes.Image, User: file.Sandboxes.User}
		assert.DeepEqual(t, read, result.Environment, cmpopts.EquateEmpty())
	})
}
