package sandbox

import (
	"cmp"
	"slices"

	"al.essio.dev/pkg/shellescape"
)

// Runtime is another program that manages sandboxes on the same engine.
// Removing its containers behind its back would leak its volumes and secrets.
type Runtime string

// The runtimes that are recognised.
const (
	OpenShell   Runtime = "OpenShell"
	OpenSandbox Runtime = "OpenSandbox"
)

const (
	labelOpenShellManager   = "openshell.ai/managed-by"
	labelOpenShellID        = "openshell.ai/sandbox-id"
	labelOpenShellName      = "openshell.ai/sandbox-name"
	labelOpenShellRole      = "openshell.ai/isolation-role"
	labelOpenSandboxID      = "opensandbox.io/id"
	labelOpenSandboxSidecar = "opensandbox.io/egress-sidecar-for"
)

func runtimeOf(labels map[string]string) Runtime {
	switch {
	case labels[labelOpenShellManager] != "", labels[labelOpenShellID] != "":
		return OpenShell
	case labels[labelOpenSandboxID] != "", labels[labelOpenSandboxSidecar] != "":
		return OpenSandbox
	}
	return ""
}

// runtimeID is the same for a sandbox of another runtime and its sidecars.
func (s Sandbox) runtimeID() string {
	return cmp.Or(s.Labels[labelOpenShellID], s.Labels[labelOpenSandboxSidecar], s.Labels[labelOpenSandboxID])
}

func (s Sandbox) isSidecar() bool {
	return s.Labels[labelOpenShellRole] == "supervisor" || s.Labels[labelOpenSandboxSidecar] != ""
}

// name gives the sandbox its container's name, or the one that its runtime knows it by.
func (s *Sandbox) name(container string) {
	s.Name, s.container = container, container
	switch s.Runtime {
	case OpenShell:
		s.Name = cmp.Or(s.Labels[labelOpenShellName], container)
	case OpenSandbox:
		s.Name = s.runtimeID()
	}
}

func (s Sandbox) howToDelete() string {
	if s.Runtime == OpenShell {
		return "to delete it: openshell sandbox delete " + shellescape.Quote(s.Name)
	}
	return "to delete it: DELETE /v1/sandboxes/" + s.Name + " on its server"
}

// foldSidecars makes one sandbox of the containers that another runtime runs for it. A sidecar that is alone stays.
func foldSidecars(all []Sandbox) []Sandbox {
	sidecars, hasMain := map[string][]Sandbox{}, map[string]bool{}
	for _, s := range all {
		if id := s.runtimeID(); id != "" && s.isSidecar() {
			sidecars[id] = append(sidecars[id], s)
		} else if id != "" {
			hasMain[id] = true
		}
	}
	all = slices.DeleteFunc(all, func(s Sandbox) bool { return s.isSidecar() && hasMain[s.runtimeID()] })
	for i, s := range all {
		if !s.isSidecar() {
			all[i].Sidecars = sidecars[s.runtimeID()]
		}
	}
	return all
}
