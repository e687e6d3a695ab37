// Package scaffold writes a project's first harness.yaml and Dockerfile.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

//go:embed templates
var templates embed.FS

// Agent is a coding agent that an image can be made for.
type Agent struct {
	// Name is also its command.
	Name    string
	Package string
	// KeyVariable holds its API key.
	KeyVariable string
}

// agents lists those that are known.
var agents = []Agent{
	{"claude", "@anthropic-ai/claude-code", "ANTHROPIC_API_KEY"},
	{"codex", "@openai/codex", "OPENAI_API_KEY"},
	{"opencode", "opencode-ai", "ANTHROPIC_API_KEY"},
	{"gemini", "@google/gemini-cli", "GEMINI_API_KEY"},
}

// AgentNames lists the names that FindAgent takes.
func AgentNames() []string {
	names := make([]string, len(agents))
	for i, agent := range agents {
		names[i] = agent.Name
	}
	return names
}

// FindAgent also takes a product's full name, such as "Claude Code" or gemini-cli.
func FindAgent(name string) (Agent, error) {
	plain := strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(name))
	for _, agent := range agents {
		if plain == agent.Name || plain == agent.Name+"code" || plain == agent.Name+"cli" {
			return agent, nil
		}
	}
	return Agent{}, fmt.Errorf("unknown agent %q: choose one of %s", name, strings.Join(AgentNames(), ", "))
}

// Project is what the files say.
type Project struct {
	Project string
	// Version is empty if another file gives it.
	Version string
	Agent   Agent
	// HasImage is set if there is a Dockerfile, or is about to be one.
	HasImage bool
	// OwnDockerfile is set if it is the user's, of whose programs nothing is known.
	OwnDockerfile bool
}

// Write creates one of the files in dir, and reports false if something is already there.
func Write(dir, name string, project Project) (bool, error) {
	var content bytes.Buffer
	if err := template.Must(template.ParseFS(templates, "templates/"+name+".tmpl")).Execute(&content, project); err != nil {
		return false, err
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, err = content.WriteTo(file)
	if err = errors.Join(err, file.Close()); err != nil {
		// Half a file would be taken for the user's own by the next try.
		return false, errors.Join(err, os.Remove(file.Name()))
	}
	return true, nil
}
