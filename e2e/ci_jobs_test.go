//go:build throwaway

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"gotest.tools/v3/assert"
)

// ciRunner runs the commands of the files in examples/ci as their services would, for a repository called Acme/Shop.
type ciRunner struct {
	*project

	engine *throwaway
}

func ciExample(name string) string { return filepath.Join(repository, "examples", "ci", name) }

func (r ciRunner) example(name string) string {
	content, err := os.ReadFile(ciExample(name))
	assert.NilError(r.t, err)
	return string(content)
}

// bash runs a script in the engine's network namespace, where only the test's registry can be reached. The script gets
// none of this machine's environment variables.
func (r ciRunner) bash(script string, env ...string) {
	r.t.Helper()
	cmd := r.engine.commandInNetwork(r.project, "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	cmd.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.home}, r.env, env)
	r.start(cmd).wait().exits(0).omits("hunter2")
}

// expanded lists variables as NAME=VALUE.
func expanded(variables map[string]string, expand func(string) string) []string {
	var env []string
	for name, value := range variables {
		env = append(env, name+"="+expand(value))
	}
	return env
}

func (r ciRunner) gitHubJob(tag string) {
	var workflow struct {
		Jobs map[string]struct {
			Env   map[string]string
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	assert.NilError(r.t, yaml.Unmarshal([]byte(strings.ReplaceAll(r.example("github-actions.yml"), "ghcr.io", lockedRegistry)), &workflow))
	contexts := map[string]string{"github.repository": "Acme/Shop", "github.ref_name": tag, "secrets.GITHUB_TOKEN": "hunter2"}
	expand := func(value string) string {
		return regexp.MustCompile(`\$\{\{.*?\}\}`).ReplaceAllStringFunc(value, func(expression string) string {
			result, known := contexts[strings.Trim(expression, "${} ")]
			assert.Assert(r.t, known, "the test has no value for %s", expression)
			return result
		})
	}
	r.write("../github-env", "")
	given := []string{
		"GITHUB_ACTIONS=true", "GITHUB_ACTOR=ci", "GITHUB_REF_NAME=" + tag, "GITHUB_RUN_ID=" + tag,
		"GITHUB_ENV=" + r.home + "/github-env", "GITHUB_STEP_SUMMARY=" + r.home + "/github-summary",
	}
	job := workflow.Jobs["publish"]
	for _, step := range job.Steps {
		fromEarlierSteps := strings.Fields(r.read("../github-env"))
		r.bash(expand(step.Run), slices.Concat(given, expanded(job.Env, expand), fromEarlierSteps, expanded(step.Env, expand))...)
	}
}

func (r ciRunner) gitLabJob(tag string) {
	var pipeline map[string]struct {
		Variables   map[string]string
		Script      []string
		AfterScript []string `yaml:"after_script"`
	}
	assert.NilError(r.t, yaml.Unmarshal([]byte(r.example("gitlab-ci.yml")), &pipeline))
	given := map[string]string{
		"CI_JOB_ID": tag, "CI_COMMIT_TAG": tag, "CI_REGISTRY": lockedRegistry, "CI_REGISTRY_IMAGE": lockedRegistry + "/acme/shop",
		"CI_REGISTRY_USER": "ci", "CI_REGISTRY_PASSWORD": "hunter2",
	}
	expand := func(value string) string { return os.Expand(value, func(name string) string { return given[name] }) }
	job := pipeline["publish"]
	env := slices.Concat(expanded(given, expand), expanded(job.Variables, expand))
	r.bash(strings.Join(job.Script, "\n"), env...)
	r.bash(strings.Join(job.AfterScript, "\n"), env...)
}
