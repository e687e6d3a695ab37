//go:build throwaway && agents

package e2e

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

// TestTutorialWithClaudeCode follows the tutorial with the real agent, against the mock model API.
func TestTutorialWithClaudeCode(t *testing.T) {
	allowLongRun(t)
	forgetProviderVariables(t)
	e := newAgentEngine(t)
	agent, err := scaffold.FindAgent("claude")
	assert.NilError(t, err)
	e.release(agent.Package, e.setup.hack("npm-packages", e.npmFolder, agent.Package, "1")[0])
	e.setup.docker("tag", nodeWithOwnNPM, e.nodeImage)

	followTutorial(e.project(), mockKey)
}
