//go:build throwaway

package e2e

import (
	"testing"
	"time"
)

// inAnotherPIDNamespace runs a command where it sees none of this machine's processes, as in a dev container.
// That needs root, like starting an engine.
func (p *project) inAnotherPIDNamespace(command ...string) result {
	p.t.Helper()
	return p.try("unshare", append([]string{"--pid", "--fork", "--mount-proc"}, command...)...)
}

func TestAnOwnerThatCannotBeCheckedKeepsItsSandbox(t *testing.T) {
	p := parallel(t)
	owner := p.owner().pid()
	owned := p.labels("--owner", owner)
	p.exited("exited", "true", owned...)
	p.created("created", base, owned...)
	p.must("sandboxes", "release", p.created("released", base, owned...))
	p.created("lapsed", base, p.labels("--owner", owner, "--ttl", "0")...)
	p.created("ownerless", base)

	listed := rows[sandboxRow](p.inAnotherPIDNamespace("docker", "harness", "sandboxes", "ls", "--format", "json").exits(0))
	p.checkVerdict(byKey(listed, func(r sandboxRow) string { return p.shortName(r.Name) })["exited"], "kept", "owner", "namespace")
	p.inAnotherPIDNamespace("docker", "harness", "prune", "-f", "--min-age", "0", "--include-kept").exits(0)
	p.hasOnly("exited", "created")

	const day = 24 * time.Hour
	p.after(7*day-time.Hour).inAnotherPIDNamespace("docker", "harness", "prune", "-f").exits(0)
	p.hasOnly("exited", "created")
	p.after(7*day+time.Hour).inAnotherPIDNamespace("docker", "harness", "prune", "-f").exits(0)
	p.hasOnly()
}
