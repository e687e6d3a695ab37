package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestExitCodes(t *testing.T) {
	p := parallel(t)
	for _, c := range []struct {
		args, says string
		code       int
	}{
		{"nonsense", "unknown command", 125},
		{"sandboxes lsx", "Did you mean", 125},
		{"rm a", "Did you mean 'docker harness sandboxes rm'?", 125},
		{"logs no-such", "no such sandbox", 2},
		{"shell a ls /", "docker harness shell a -c 'ls /'", 125},
		{"run " + base + " true", "docker harness run --image " + base + " true", 125},
		{"run -d --rm true", "--rm cannot be used with -d", 125},
		{"--version", "docker harness version", 0},
		{"sandboxes ls extra", "accepts no arguments", 125},
		{"sandboxes rm", "--run", 125},
		{"prune --nope", "unknown flag", 125},
		{"prune -f --min-age 5", "--min-age: \"5\" has no unit", 125},
		{"prune -f --run=", "--run: the value is empty", 125},
		{"prune -f --format {{.Nope}}", "no field \"Nope\"", 125},
		{"sandboxes ls --filter colour=red", "name, role, run, state, verdict", 125},
		{"limits set --default --memory 1,5g", "comma", 125},
		{"limits set --default --memory 1m", "minimum limit", 125},
		{"limits set --default --cpus 4096", "more than the engine has", 125},
		{"--image-version= config", "the version is empty", 125},
		{"sandboxes rm no-such-sandbox", "no such sandbox", 2},
		{"images build", "has no images", 2},
		{"--registry https://ghcr.io config", "with no scheme", 125},
		{"init --devcontainer x --no-devcontainer", "no-devcontainer", 125},
		{"init --devcontainer nowhere", "is not a devcontainer.json", 2},
		{"-C nowhere config", "no such directory", 2},
	} {
		p.harness(strings.Fields(c.args)...).exits(c.code).says(c.says)
	}
	assert.Check(t, is.Len(p.marks(), 0))
	p.with("DOCKER_HOST=unix://"+filepath.Join(p.dir, "none")).harness("prune").exits(2).says("docker harness doctor").omits("marks", "information")
	p.with("DOCKER_HOST=", "DOCKER_CONTEXT=none").try(plugin, "prune").exits(2).says("none")
}

func TestRunsByItself(t *testing.T) {
	p := parallel(t)
	name := p.created("a", base)
	p.try(plugin, "sandbox", "ls").exits(0).says(name)
	p.with("DOCKER_HOST=unix:///none").try(plugin, "-H", p.host(), "sandboxes", "ls").exits(0).says(name)
	p.try(plugin, "nonsense").exits(125)
	p.try(plugin, "help", "prune").exits(0).says("--include-kept")
}

func TestInterrupt(t *testing.T) {
	p := parallel(t)
	asked := make(chan struct{}, 1)
	stalled := p.withRelay(func(_ http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/containers/json") {
			return false
		}
		asked <- struct{}{}
		return neverAnswer(r)
	})
	proc := stalled.background("sandboxes", "ls")
	receive(t, "the request for the list of containers", asked)
	proc.signal(os.Interrupt).exits(130)
}

func TestCompletion(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	name := p.created("a", base, "--label", "harness.run=nightly")
	p.try("docker", "__complete", "harness", "sandboxes", "rm", "").says(name)
	p.try("docker", "__complete", "harness", "prune", "--run", "").says("nightly")
	p.try("docker", "__complete", "harness", "images", "build", "").says("agent")
}

func TestFormatsAndFilters(t *testing.T) {
	p := parallel(t)
	a := p.created("a", base, p.labels("--role", "coder", "--run", "r1")...)
	b := p.running("b", "--label", "harness.role=checks", "--label", "harness.title=\x1b[2Jred\u009b\nline")
	id := p.inspect(a, "{{.Id}}")
	ls := func(args ...string) result { return p.must(append([]string{"sandboxes", "ls"}, args...)...) }

	assert.Check(t, is.Equal(ls("-q", "--filter", "role=coder").stdout, id[:12]+"\n"))
	assert.Check(t, is.Equal(ls("-q", "--no-trunc", "--filter", "run=r1").stdout, id+"\n"))
	assert.Check(t, is.Len(ls("-q", "-f", "role=coder", "-f", "role=checks").lines(), 2))
	assert.Check(t, is.Len(ls("-q", "-f", "role=coder", "-f", "verdict=in-use").lines(), 0))
	assert.Check(t, is.Equal(ls("--format", "{{.Name}}:{{.ExitCode}}", "-f", "name=-b$").stdout, b+":\n"))
	ls("--format", `table {{.Name}}\t{{.Verdict}}`).says("NAME", "VERDICT", "in-use")
	for _, format := range []string{"table", "json", "{{.Title}}", "{{json .}}"} {
		ls("--format", format).omits("\x1b", "\u009b")
	}
	listed := p.sandboxes()
	assert.Check(t, is.Equal(listed["a"].ID, id))
	assert.Check(t, is.Equal(listed["b"].Title, "\x1b[2Jred\u009b\nline"))
	assert.Check(t, listed["b"].ExitCode == nil)
}

func TestInit(t *testing.T) {
	p := parallel(t)
	p.harness("init", "emacs").exits(125).says("claude, codex, opencode, gemini")
	p.must("init", "Claude Code").says("Next:", "doctor --build-images", "run -it -v .:/workspace   # start claude")
	assert.Check(t, is.Contains(p.read("harness.yaml"), "\n  workspace: clone\n"))
	assert.Check(t, is.Contains(p.read("harness.yaml"), "\n  user: host\n"))
	assert.Check(t, is.Contains(p.read("Dockerfile"), "@anthropic-ai/claude-code"))
	assert.Check(t, is.Contains(p.read("Dockerfile"), "USER node"))
	p.try("cat", "harness.yaml").says("\n  presets: [anthropic]\n", "\n  keys: [ANTHROPIC_API_KEY]\n").omits("\n  env:")
	p.must("config").says("sandboxes.keep-failed", "24h", "harness.yaml:")
	assert.Check(t, is.Equal(p.must("images", "ref").stdout, p.agentImage("0.1.0")+"\n"))

	p.write("harness.yaml", "version: 7.0\n")
	p.write("Dockerfile", "FROM mine\n")
	p.must("init", "codex").says("was not changed", "RUN npm install --global @openai/codex", "add CODEX_API_KEY to network.keys")
	assert.Check(t, is.Equal(p.read("harness.yaml")+p.read("Dockerfile"), "version: 7.0\nFROM mine\n"))
}

func TestInitWithADockerfile(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.write(".devcontainer/devcontainer.json", "broken")
	p.must("init").says("The project's Dockerfile is used", "--devcontainer PATH")
	assert.Check(t, is.Contains(p.read("harness.yaml"), "\n  # user: host\n"))
	p.must("network", "ls").says("can reach any host")
	assert.Check(t, is.Equal(p.must("images", "ref").stdout, p.agentImage("0.1.0")+"\n"))
}

func TestRegistry(t *testing.T) {
	p := parallel(t).with("HARNESS_REGISTRY=GHCR.io/Acme/Shop/")
	p.write("harness.yaml", "images: {agent: {}, base: {repository: example.com/base}}\nnetwork: {allow: []}\n")
	assert.Check(t, is.Equal(p.must("images", "ref").stdout, "ghcr.io/acme/shop/"+p.agentImage("dev")+"\n"))
	assert.Check(t, is.Equal(p.must("--registry", "localhost:5000", "images", "ref").stdout, "localhost:5000/"+p.agentImage("dev")+"\n"))
	assert.Check(t, is.Equal(p.must("images", "ref", "base").stdout, "example.com/base:dev\n"))
	p.must("config").says("HARNESS_REGISTRY", "ghcr.io/acme/shop/"+p.name+"-network-proxy")
	p.with("HARNESS_REGISTRY=https://ci:hunter2@ghcr.io").harness("config").exits(2).says("HARNESS_REGISTRY: ").omits("hunter2")
}

func TestBadConfigChangesNothing(t *testing.T) {
	p := parallel(t)
	p.exited("a", "true")
	p.write("harness.yaml", "sandboxes:\n  protcet: [architect]\n")
	r := p.harness("prune", "-f", "--min-age", "0").exits(2)
	assert.Check(t, is.Equal(r.stderr, "harness.yaml:2: sandboxes: unknown key \"protcet\": the nearest is \"protect\"\n"))
	p.hasOnly("a")
}

func TestAMistypedRuleRemovesNothing(t *testing.T) {
	p := parallel(t)
	p.exited("a", "true", "--label", "harness.role=architect")
	for content, want := range map[string]string{
		"sandboxes:\n  protect: [“architect”]\n":              "harness.yaml:2: sandboxes.protect: the value has typographic quotes",
		"sandboxes:\n  protect:\n    - architect\u200b\n":     "harness.yaml:3: sandboxes.protect: the value has an invisible character",
		"sandboxes:\n  protect:\n  - architect\n    - lead\n": "harness.yaml:3: sandboxes.protect: \"architect - lead\" is read as one item",
		"name: shop\n": "harness.yaml:1: unknown key \"name\": the valid ones are ",
	} {
		p.write("harness.yaml", content)
		p.harness("prune", "-f", "--min-age", "0").exits(2).says(want)
	}
	p.write("harness.yaml", "sandboxes: {protect: [architect]}")
	p.harness("run", "--role", "“architect”", "true").exits(125).says("--role", "typographic quotes")
	p.must("prune", "-f", "--min-age", "0")
	p.hasOnly("a")
}

func TestProjectIsTheSameInEveryWorktree(t *testing.T) {
	p := parallel(t)
	git := func(args ...string) {
		p.try("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...).exits(0)
	}
	git("init", "-q")
	git("commit", "-q", "--allow-empty", "-m", "first")
	git("worktree", "add", "-q", "../feature")
	p.must("-C", "../feature", "labels").says("harness.project=" + p.name + "\n")
}

func TestHelpListsEveryCommandUnderATask(t *testing.T) {
	p := parallel(t)
	help := p.must("--help").says("Run agents:\n  attach", "Clean up:\n  clean", "--directory").omits("Management Commands")
	for _, line := range p.try(plugin, "__complete", "").lines() {
		if name, _, isCommand := strings.Cut(line, "\t"); isCommand && name != "help" && name != "completion" {
			help.says("\n  " + name + " ")
		}
	}
	p.must("sandboxes", "--help").says("Usage:  docker harness sandboxes", "Commands:").omits("Run agents")
}
