package scaffold

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// "make test-agents" builds and runs these Dockerfiles. This test catches a slip in the template without an engine.
func TestAgentDockerfiles(t *testing.T) {
	for _, agent := range agents {
		t.Run(agent.Name, func(t *testing.T) {
			dir := t.TempDir()
			_, err := Write(dir, "Dockerfile", Project{Agent: agent})
			assert.NilError(t, err)
			content, err := os.ReadFile(filepath.Join(dir, "Dockerfile"))
			assert.NilError(t, err)
			parsed, err := parser.Parse(strings.NewReader(string(content)))
			assert.NilError(t, err)
			assert.Check(t, is.Len(parsed.Warnings, 0))

			var steps []string
			for _, step := range parsed.AST.Children {
				assert.Check(t, is.Len(step.Heredocs, 0), "Engine 20.10 cannot read %s", step.Original)
				steps = append(steps, step.Original)
			}
			assert.Check(t, strings.HasPrefix(string(content), "FROM "), "a syntax line would need a pull")
			install := slices.IndexFunc(steps, func(step string) bool { return strings.HasPrefix(step, "RUN npm install") })
			assert.Assert(t, install >= 0)
			assert.Check(t, is.Contains(steps[install], `--allow-scripts=`+agent.Package+` "`+agent.Package+`@${AGENT_VERSION}"`))
			assert.Check(t, is.Contains(steps[:install], "ARG HARNESS_VERSION"))
			assert.Check(t, is.Contains(steps, `CMD ["`+agent.Name+`"]`))
			assert.Check(t, strings.HasPrefix(steps[len(steps)-1], "RUN "+agent.Name+" --version"))

			for _, other := range agents {
				mentioned := strings.Contains(strings.ToLower(string(content)), other.Name)
				assert.Check(t, is.Equal(mentioned, other.Name == agent.Name), "mention of %s", other.Name)
			}
		})
	}
}
