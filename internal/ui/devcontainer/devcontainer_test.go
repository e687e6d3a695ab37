package devcontainer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

const usualPath = ".devcontainer/devcontainer.json"

func write(t testing.TB, root, name, content string) string {
	path := filepath.Join(root, name)
	assert.NilError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NilError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func newRoot(t testing.TB) string {
	root := t.TempDir()
	for _, name := range []string{".devcontainer/Dockerfile", "docker/dev.Dockerfile", "api/.devcontainer/Dockerfile"} {
		write(t, root, name, "FROM scratch\n")
	}
	return root
}

func readAt(t *testing.T, name, content string) (Result, error) {
	root := newRoot(t)
	return Read(root, write(t, root, name, content))
}

func mustRead(t *testing.T, content string) Result {
	t.Helper()
	result, err := readAt(t, usualPath, content)
	assert.NilError(t, err)
	return result
}

func leftOut(result Result) string {
	var keys []string
	for _, omission := range result.LeftOut {
		keys = append(keys, omission.Key)
	}
	return strings.Join(keys, ", ")
}

func sample(t testing.TB) string {
	content, err := os.ReadFile("testdata/devcontainer.json")
	assert.NilError(t, err)
	return string(content)
}

func TestReadsTheSampleHoweverItIsSaved(t *testing.T) {
	t.Setenv("TZ", "made-up")
	t.Setenv("NPM_TOKEN", "made-up")
	windows := strings.ReplaceAll(sample(t), "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	assert.NilError(t, err)
	for _, content := range []string{sample(t), windows, "\ufeff" + windows, utf16, sample(t) + "// no line end"} {
		result := mustRead(t, content)
		assert.Check(t, is.DeepEqual(result.Environment, scaffold.Environment{User: "host", Build: &scaffold.Build{
			Context: ".", Dockerfile: ".devcontainer/Dockerfile", Target: "dev",
			Args: map[string]string{"PYTHON": "3.10", "GREETING": "grüß dich // not a comment", "TZ": "Europe/Berlin"},
		}}, cmpopts.EquateEmpty()))
		assert.Check(t, is.Equal(leftOut(result), "build.args.NPM_TOKEN, features, mounts, postCreateCommand, runArgs"))
	}
}

func TestPaths(t *testing.T) {
	for _, c := range []struct{ file, content, dockerfile, context string }{
		{usualPath, `{"build": {"dockerfile": "Dockerfile"}}`, ".devcontainer/Dockerfile", ".devcontainer"},
		{usualPath, `{"dockerFile": "Dockerfile", "context": ".."}`, ".devcontainer/Dockerfile", "."},
		{usualPath, `{"build": {"dockerfile": "..\\docker\\dev.Dockerfile"}}`, "docker/dev.Dockerfile", "docker"},
		{usualPath, `{"build": {"dockerfile": "Dockerfile", "context": "${localWorkspaceFolder}"}}`, ".devcontainer/Dockerfile", "."},
		{usualPath, `{"build": {"dockerfile": "${localEnv:FILE:Dockerfile}", "context": "../.."}}`, ".devcontainer/Dockerfile", ".."},
		{".devcontainer.json", `{"build": {"dockerfile": "docker/dev.Dockerfile", "context": "."}}`, "docker/dev.Dockerfile", "."},
		{".devcontainer/go/devcontainer.json", `{"build": {"dockerfile": "../Dockerfile", "context": "../.."}}`, ".devcontainer/Dockerfile", "."},
		{"api/" + usualPath, `{"build": {"dockerfile": "Dockerfile", "context": "${localWorkspaceFolder}"}}`, "api/.devcontainer/Dockerfile", "api"},
		{".devcontainer/Dockerfile", "FROM scratch", ".devcontainer/Dockerfile", ".devcontainer"},
	} {
		result, err := readAt(t, c.file, c.content)
		assert.NilError(t, err, c.content)
		assert.Check(t, is.Equal(result.Build.Dockerfile, c.dockerfile), c.content)
		assert.Check(t, is.Equal(result.Build.Context, c.context), c.content)
		assert.Check(t, is.Equal(strings.Contains(strings.Join(result.Notes, ""), "outside the project"), c.context == ".."), c.content)
	}
}

func TestArguments(t *testing.T) {
	t.Setenv("SET", "made-up")
	result := mustRead(t, `{"build": {"dockerfile": "Dockerfile", "args": {
		"URL": "${localEnv:SET:http://mirror:8080}/${env:PART:x}", "BLANK": "${localEnv:SET:}", "SHELL": "${PATH}:$HOME",
		"FLAG": true, "TWICE": "1", "TWICE": "2", "NULL": null,
		"A": "${env:SET}", "B": "${localWorkspaceFolderBasename}", "C": "${localEnv:SET:x}${devcontainerId}", "D=E": "1"}}}`)
	assert.Check(t, is.DeepEqual(result.Build.Args, map[string]string{
		"URL": "http://mirror:8080/x", "BLANK": "", "SHELL": "${PATH}:$HOME", "FLAG": "true", "TWICE": "2",
	}))
	assert.Check(t, is.Equal(leftOut(result), "build.args.A, build.args.B, build.args.C, build.args.D=E, build.args.NULL"))
	assert.Check(t, is.Len(result.Notes, 2))
}

const withOptions = `{"build": {"dockerfile": "Dockerfile", "cacheFrom": "shop", "options": [
	"--network=host", "--add-host", "mirror:10.0.0.5", "--no-cache", "--platform", "linux/amd64", "--target dev",
	"--ssh", "default=${localEnv:SSH_AUTH_SOCK}", "--secret", "id=npm,src=${localEnv:HOME}${localEnv:USERPROFILE}/.npmrc",
	"--build-context", "docs=${localWorkspaceFolder}/docker", "--build-context=os=docker-image://debian:12",
	"--build-context=odd=~/x", "--build-arg=A=1", "--build-arg", "TOKEN", "--add-host=me:${localEnv:IP}", "--network", "backend"]}}`

func TestOptions(t *testing.T) {
	result := mustRead(t, withOptions)
	assert.Check(t, is.DeepEqual(result.Build, &scaffold.Build{
		Context: ".devcontainer", Dockerfile: ".devcontainer/Dockerfile", Target: "dev", Network: "host",
		Args: map[string]string{"A": "1"}, Contexts: map[string]string{"docs": "docker", "odd": "./~/x", "os": "docker-image://debian:12"},
		Secrets: []string{"id=npm,src=~/.npmrc"}, SSH: []string{"default"}, ExtraHosts: []string{"mirror:10.0.0.5"},
	}))
	assert.Check(t, is.Equal(strings.ReplaceAll(leftOut(result), "build.options ", ""),
		"build.cacheFrom, --add-host, --build-arg TOKEN, --network, --no-cache, --platform"))
	assert.Check(t, is.Len(result.Notes, 3), "the network, the keys and the secret each get a note")

	rendered, err := scaffold.Render("harness.yaml", scaffold.Project{Project: "shop", Environment: result.Environment})
	assert.NilError(t, err)
	assert.NilError(t, project.Validate(t.TempDir(), rendered))

	nested, err := readAt(t, "api/"+usualPath, withOptions)
	assert.NilError(t, err)
	assert.Check(t, is.Equal(nested.Build.Contexts["docs"], "api/docker"))
	assert.Check(t, is.Contains(leftOut(nested), "--secret"))
}

func TestUsers(t *testing.T) {
	for _, c := range []struct{ keys, user, leftOut string }{
		{``, "", ""},
		{`"remoteUser": "node"`, "host", ""},
		{`"containerUser": "node", "remoteUser": "node"`, "host", ""},
		{`"containerUser": "root", "remoteUser": "node"`, "host", "containerUser"},
		{`"remoteUser": "root"`, "root", ""},
		{`"containerUser": "1001:1001"`, "1001:1001", ""},
		{`"remoteUser": "rootless", "updateRemoteUserUID": true`, "host", ""},
		{`"remoteUser": "node", "updateRemoteUserUID": false`, "node", ""},
		{`"remoteUser": "${localEnv:USER}"`, "host", ""},
		{`"remoteUser": "${localEnv:WHO}"`, "", "remoteUser"},
		{`"remoteUser": "two words"`, "", "remoteUser"},
	} {
		result := mustRead(t, `{"image": "debian:12", `+c.keys+`}`)
		assert.Check(t, is.DeepEqual(result.Environment, scaffold.Environment{Image: "debian:12", User: c.user}), c.keys)
		assert.Check(t, is.Equal(leftOut(result), c.leftOut), c.keys)
	}
}

func TestUnusable(t *testing.T) {
	assert.Check(t, is.Contains(mustRead(t, `{"dockerComposeFile": ["compose.yml"], "service": "app"}`).Unusable, "Docker Compose"))
	assert.Check(t, is.Contains(mustRead(t, `{"name": "x", "build": {}}`).Unusable, "neither"))
}

func TestMistakes(t *testing.T) {
	for content, message := range map[string]string{
		"":                                  ":2: the file ends too early",
		"[]":                                ":1: expected an object",
		"{\n\"a\": 1\n\"b\": 2}":            `:3: invalid character '"' after object value`,
		"{\n\"a\": \"C:\\users\\hunter2\"}": ":2: this is not valid JSON",
		"{\n\"build\": \"Dockerfile\"}":     ":2: build: expected an object",
		"{\n\n\"dockerFile\": \"gone\\n\"}": `:3: dockerFile: there is no file .devcontainer/gone\n;`,
		`{"image": "${localEnv:IMAGE}"}`:    ":1: image: harness.yaml cannot contain ${localEnv:IMAGE}",
		`{"image": "https://ci:hunter2@x"}`: ":1: image: this is not the name of an image",

		`{"dockerFile": "Dockerfile", "context": "gone"}`:            ":1: context: there is no directory .devcontainer/gone",
		`{"dockerFile": "Dockerfile", "build": {"args": {"A": []}}}`: ":1: build.args.A: expected a single value",
		`{"dockerFile": "Dockerfile", "build": {"options": "-q"}}`:   ":1: build.options: expected a list",

		strings.Repeat("[", 1<<20):   ": the file has over 10000 opening brackets",
		strings.Repeat(" ", 1<<20+1): ": the file is larger than 1 MiB",
	} {
		_, err := readAt(t, usualPath, content)
		assert.ErrorContains(t, err, usualPath+message)
		assert.Check(t, !strings.Contains(err.Error(), "hunter2"), err)
	}
}

func TestFind(t *testing.T) {
	const a, b = ".devcontainer/a/devcontainer.json", ".devcontainer/b/devcontainer.json"
	for _, c := range []struct {
		files []string
		want  Found
	}{
		{nil, Found{}},
		{[]string{".devcontainer/Dockerfile"}, Found{Default: ".devcontainer/Dockerfile"}},
		{[]string{".devcontainer/Dockerfile", a}, Found{Default: a}},
		{[]string{a, b}, Found{Others: []string{a, b}}},
		{[]string{a, ".devcontainer.json"}, Found{".devcontainer.json", []string{a}}},
		{[]string{usualPath, ".devcontainer.json"}, Found{usualPath, []string{".devcontainer.json"}}},
	} {
		t.Chdir(t.TempDir())
		for _, name := range c.files {
			write(t, ".", name, "")
		}
		assert.Check(t, is.DeepEqual(Find("."), c.want, cmpopts.EquateEmpty()))
	}
}
