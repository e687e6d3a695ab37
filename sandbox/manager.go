package sandbox

import "al.essio.dev/pkg/shellescape"

// Manager is another program that manages sandboxes on the same engine.
// Its sandboxes are never changed here, because removing them would leave its volumes and secrets behind.
type Manager string

// The managers that are recognised.
const (
	OpenShell   Manager = "OpenShell"
	OpenSandbox Manager = "OpenSandbox"
)

func (s Sandbox) howToDelete() string {
	if s.Manager == OpenShell {
		return "to delete it: openshell sandbox delete " + shellescape.Quote(s.Name)
	}
	return "to delete it: DELETE /v1/sandboxes/" + s.Name + " on its server"
}
