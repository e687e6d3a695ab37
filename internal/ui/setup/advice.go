package setup

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/gitrepo"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

// imageSource says where the image that sandboxes run comes from. It is zero if the project has not chosen one.
type imageSource struct {
	dockerfile string
	// pulled is the reference of an image that the project does not build.
	pulled string
}

func imageSourceOf(p *project.Project) imageSource {
	reference, name, _ := p.SandboxImage("")
	if spec, err := p.ImageProject().Find(name); err == nil {
		return imageSource{dockerfile: spec.Dockerfile}
	}
	return imageSource{pulled: reference}
}

func (s *setup) adviseOnAgent(image imageSource) {
	agent := s.Agent
	install := "RUN npm install --global " + agent.Package
	if image.pulled != "" {
		s.sayf("If %s does not have %s, write a Dockerfile that starts FROM it, remove sandboxes.image, and add: %s",
			image.pulled, agent.Name, install)
	} else if content, _ := os.ReadFile(image.dockerfile); !bytes.Contains(content, []byte(agent.Package)) {
		s.sayf("If %s does not install %s yet, add: %s", s.fromRoot(image.dockerfile), agent.Name, install)
	}
	if s.project.Cluster == nil {
		s.adviseOnNetwork()
	} else {
		s.sayf("A cluster has no allowlist here, so a sandbox can read %s and send it to any host that the cluster lets it reach.", agent.KeyVariable)
	}
	if os.Getenv(agent.KeyVariable) == "" {
		s.sayf("%s is not set. Export it, or sign in to %s inside each sandbox.",
			agent.KeyVariable, agent.Name)
	}
}

func (s *setup) showNextSteps(image imageSource) {
	if image == (imageSource{}) && len(s.project.Images) == 0 {
		s.sayf("There is no Dockerfile yet. To get one, name an agent (%s), for example: docker harness init claude",
			strings.Join(scaffold.AgentNames(), ", "))
		return
	}
	s.sayf("")
	if here, _ := os.Getwd(); here == s.project.Root {
		s.sayf("Next:")
	} else {
		s.sayf("Next, in %s:", s.project.Root)
	}
	run, program, files := "run -it", cmp.Or(s.Agent.Name, "a shell"), "this directory"
	_, inGit := gitrepo.Find(s.project.Root)
	switch workspace := s.project.Sandboxes.Workspace; {
	case workspace == config.WorkspaceClone && inGit:
		files = "its own checkout"
	case workspace == config.WorkspaceMount:
	case s.wroteDockerfile:
		run += " -v .:/workspace"
	default:
		run += " -v .:/workspace -w /workspace"
	}
	if !s.wroteDockerfile {
		// The image's default command is not known.
		run += " " + cmp.Or(s.Agent.Name, "sh")
	}
	width := max(len(run), len("doctor --build-images"))
	showStep := func(command, purpose string) { s.sayf("  docker harness %-*s   # %s", width, command, purpose) }
	switch builds := len(s.project.Images) > 0 || image.dockerfile != ""; {
	case builds && s.project.Cluster == nil:
		showStep("doctor --build-images", "build the image, and check the setup")
	case builds:
		showStep("images build --push", "build the image, and push it to the registry in HARNESS_REGISTRY")
		fallthrough
	default:
		showStep("doctor", "check the setup")
	}
	showStep(run, "start "+program+" in a sandbox, with "+files)
	showStep("sandboxes ls", "see which sandboxes are still needed, and why")
}

// fromRoot shortens a path for a message.
func (s *setup) fromRoot(path string) string {
	if relative, err := filepath.Rel(s.project.Root, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}
