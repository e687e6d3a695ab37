package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockercli"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/limits"
)

// CreateOptions describe a new sandbox. With the zero CreateOptions, it runs the default command of the project's
// image, and is in use for as long as this process lives.
type CreateOptions struct {
	// Name may be empty, and then the engine makes one up.
	Name string
	// Image is the name of one of the project's images, or any reference. The default is sandboxes.image.
	// The project's own images are never pulled, and other images are pulled if they are missing.
	Image string
	// Build builds the project's image first, if it is missing or stale.
	Build bool

	// Command and Entrypoint are the image's own if they are nil.
	Command    []string
	Entrypoint []string
	// Env is added to sandboxes.env. Each entry is NAME=VALUE, or NAME to pass on this process's value.
	Env []string
	// User is NAME, UID[:GID], or "host" for the user of this process. The default is sandboxes.user.
	User       string
	WorkingDir string
	// Volumes are written as for docker run -v. A source that starts with a dot is relative to [Options.Dir].
	Volumes []string
	// Clone, if it is set, gives the sandbox its own checkout of the repository, whatever sandboxes.workspace says.
	Clone *CloneOptions
	// Network is a network to join. If the project has an allowlist, only "none" is accepted.
	Network string
	// Limits override the project's limits for this sandbox.
	Limits limits.Caps
	// WaitForMemory makes Create wait until the engine has memory for the sandbox. Without it, there is a warning.
	WaitForMemory bool

	// Role, Run and Title say what the sandbox is for. Each is one line of text.
	Role, Run, Title string

	// Detached is for a sandbox that is to outlive this process, which then is not its owner.
	Detached bool
	// OwnerPID, if it is set, makes another process on this machine the owner.
	OwnerPID int
	// TTL, if it is set, is a lease: the sandbox is in use for this long after its creation or last renewal.
	TTL *time.Duration
	// Keep, if it is set, keeps the sandbox after its command has ended.
	Keep *KeepOptions

	// Terminal and OpenStdin are -t and -i of docker run, for a caller that attaches to the sandbox.
	Terminal, OpenStdin bool
	// TerminalRows and TerminalColumns give the terminal its size before the command starts.
	TerminalRows, TerminalColumns uint
}

// creation applies the project's settings to the options. It checks all that can be checked without the engine.
func (c *Client) creation(o CreateOptions) (lifecycle.Creation, error) {
	settings := c.project.Sandboxes
	creation := lifecycle.Creation{Spec: backend.Spec{
		Name: o.Name, Command: o.Command, Entrypoint: o.Entrypoint, Network: o.Network,
		User: cmp.Or(o.User, settings.User), WorkingDir: o.WorkingDir,
		Streams: backend.Streams{
			Terminal: o.Terminal, Rows: o.TerminalRows, Columns: o.TerminalColumns, OpenStdin: o.OpenStdin, Attached: !o.Detached,
		},
	}}
	if hosts := c.project.Network.Allow; hosts != nil && o.Network != "none" {
		if o.Network != "" {
			return creation, failure.New(ErrBypassesAllowlist,
				"--network %s would bypass the allowlist. Add the hosts to network.allow in harness.yaml, or use --network none", o.Network)
		}
		creation.Allowlist = &backend.Allowlist{Hosts: hosts}
	}
	for resource := range o.ownLimits() {
		creation.OwnLimits = append(creation.OwnLimits, string(resource))
	}

	var labelsErr, envErr, volumesErr, keepErr error
	creation.Labels, labelsErr = c.Labels(o)
	creation.Env, envErr = environment(slices.Concat(settings.EnvFor(strings.TrimSpace(o.Role)), o.Env))
	creation.Binds, creation.AnonymousVolumes, volumesErr = dockercli.ParseVolumes(o.Volumes, c.project.Path)
	if o.Keep != nil {
		creation.Keep, keepErr = new(lifecycle.KeepTerms(*o.Keep)), o.Keep.check()
	}
	return creation, errors.Join(labelsErr, envErr, volumesErr, keepErr)
}

// ownLimits leaves out a limit of zero, so that a value which was never set cannot lift the project's limit.
func (o CreateOptions) ownLimits() limits.Caps {
	own := limits.Caps{}
	for _, resource := range limits.Resources() {
		if o.Limits[resource] > 0 {
			own[resource] = o.Limits[resource]
		}
	}
	return own
}

// Labels returns the labels that [Client.Create] would give a sandbox, for a program that creates the container itself.
// Such a container is judged and pruned like any other sandbox, but the allowlist does not apply to it.
func (c *Client) Labels(o CreateOptions) (map[string]string, error) {
	for name, value := range map[string]string{"role": o.Role, "run": o.Run, "title": o.Title} {
		// A line break would turn into a second label in a file of labels.
		if strings.ContainsFunc(value, text.Unsafe) {
			return nil, fmt.Errorf("the %s contains a control character: %q", name, value)
		}
	}
	role, err := config.ParseRole(o.Role)
	if err != nil {
		return nil, err
	}
	// Such a sandbox would be left out when its run is kept or stopped.
	if err := text.CheckName(o.Run); err != nil {
		return nil, fmt.Errorf("the run ID %q %w", o.Run, err)
	}
	if o.TTL != nil && *o.TTL < 0 {
		return nil, errors.New("a lease cannot be negative")
	}
	identity := backend.Identity{
		Project: c.Project(), Workdir: c.project.Workdir(), Role: role, Run: o.Run, Title: o.Title, TTL: o.TTL,
	}
	pid := o.OwnerPID
	if pid == 0 && !o.Detached {
		pid = os.Getpid()
	}
	if pid != 0 {
		identity.Owner, err = owner.Token(pid)
	}
	return identity.Labels(), err
}

// environment returns NAME=VALUE for each variable that has a value. A later entry overrides an earlier one.
func environment(entries []string) ([]string, error) {
	values := map[string]string{}
	for _, entry := range entries {
		if err := dockercli.SetVariable(values, entry); err != nil {
			return nil, fmt.Errorf("--env: %w", err)
		}
	}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, name+"="+values[name])
	}
	return env, nil
}
