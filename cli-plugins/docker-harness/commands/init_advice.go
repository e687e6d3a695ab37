package commands

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

// sandboxImage says where the image that sandboxes run comes from. It is zero if the project has not chosen one.
type sandboxImage struct {
	dockerfile string
	// pulled is the reference of an image that the project does not build.
	pulled string
}

func sandboxImageOf(cfg *project.Project) sandboxImage {
	reference, name, _ := cfg.SandboxImage("")
	if spec, err := cfg.ImageProject().Find(name); err == nil {
		return sandboxImage{dockerfile: spec.Dockerfile}
	}
	return sandboxImage{pulled: reference}
}

func (a *app) adviseOnAgent(cfg *project.Project, image sandboxImage, agent scaffold.Agent) {
	install := "RUN npm install --global " + agent.Package
	if image.pulled != "" {
		a.notef("If %s does not have %s, write a Dockerfile that starts FROM it, take out sandboxes.image, and add: %s", image.pulled, agent.Name, install)
	} else if content, _ := os.ReadFile(image.dockerfile); !bytes.Contains(content, []byte(agent.Package)) {
		a.notef("If %s does not install %s yet, add: %s", fromRoot(cfg, image.dockerfile), agent.Name, install)
	}
	if !slices.Contains(cfg.Sandboxes.Env, agent.KeyVariable) {
		a.notef("To pass its key in, add %s to sandboxes.env in %s", agent.KeyVariable, filepath.Base(cfg.File))
	}
	if os.Getenv(agent.KeyVariable) == "" {
		a.notef("%s is not set here. Export it, or sign in to %s inside each sandbox.", agent.KeyVariable, agent.Name)
	}
}

func (a *app) showNextSteps(cfg *project.Project, image sandboxImage, agent scaffold.Agent) {
	if image == (sandboxImage{}) && len(cfg.Images) == 0 {
		a.notef("There is no Dockerfile yet. For one, name an agent (%s): docker harness init claude", strings.Join(scaffold.AgentNames(), ", "))
		return
	}
	a.notef("")
	if here, _ := os.Getwd(); here == cfg.Root {
		a.notef("Next:")
	} else {
		a.notef("Next, in %s:", cfg.Root)
	}
	step := func(command, purpose string) { a.notef("  docker harness %-46s # %s", command, purpose) }
	if len(cfg.Images) > 0 || image.dockerfile != "" {
		step("doctor --build-images", "build the image, and check the set-up")
	} else {
		step("doctor", "check the set-up")
	}
	step("run -it -v .:/workspace -w /workspace "+cmp.Or(agent.Name, "sh"), "start "+cmp.Or(agent.Name, "a shell")+" in a sandbox, with this directory")
	step("sandboxes ls", "list the sandboxes, and why each is kept")
}

// fromRoot shortens a path for a message.
func fromRoot(cfg *project.Project, path string) string {
	if relative, err := filepath.Rel(cfg.Root, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}
