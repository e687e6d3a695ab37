package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/kubeapi"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/supervisor"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

var noStreams = remotecommand.StreamOptions{}

// execClaimPeriod ends the claim of a process that was killed on a machine where it cannot be checked.
const execClaimPeriod = units.Day

// execScript takes a working directory, a file of variables that it deletes, and the command. The first two may be empty.
const execScript = `[ -z "$2" ] || { harness_env=$(cat "$2") && rm -f "$2" || exit 126; }
[ -z "$1" ] || cd "$1" || exit 126
shift 2
eval "exec env ${harness_env-} sh -c 'exec \"\$@\"' sh \"\$@\""`

// holdingOutput goes before a command that has input. containerd cuts the input off as soon as nothing has the output open,
// which would happen to a command such as "cat >file". A shell that waits for the command keeps it open.
var holdingOutput = []string{"sh", "-c", `"$@"; exit $?`, "sh"}

// Exec implements backend.Backend. A cluster does not say what runs in a pod, so the command is announced with a claim.
func (b *Backend) Exec(ctx context.Context, id string, exec backend.Exec) (int, error) {
	if exec.User != "" {
		return 0, failure.New(errors.ErrUnsupported, "--user needs a Docker engine: on a cluster, every command runs as the sandbox's user")
	}
	if names := unusualNames(exec.Env); len(names) > 0 {
		return 0, failure.New(errors.ErrUnsupported, "the variable %s does not work on a cluster: %s", names[0], whyNoUnusualName)
	}
	withdraw, err := b.announce(context.WithoutCancel(ctx), id, exec)
	if err != nil {
		return 0, err
	}
	// A claim that stays ends with this process.
	defer withdraw() //nolint:errcheck // See above.
	pod, err := b.pod(ctx, id)
	if err != nil {
		return 0, err
	}
	if s := describe(pod, b.api.Now()); s.State != sandbox.StateRunning && (!exec.EvenIfStopped || s.Running()) {
		return 0, sandbox.ErrNotRunning
	}
	if err := checkUsable(pod); err != nil {
		return 0, err
	}
	command, err := b.commandFor(ctx, pod.Name, exec)
	if err != nil {
		return 0, err
	}
	return b.api.Exec(ctx, pod.Name, sandboxContainer, command, streamsOf(exec.Stdin, exec.Stdout, exec.Stderr, exec.Terminal))
}

// announce writes a claim that ends with the sandbox's command or, if that need not be running, the mark of an open shell.
func (b *Backend) announce(ctx context.Context, id string, exec backend.Exec) (withdraw func() error, _ error) {
	claim := marks.NewClaim(marks.Shell, "", execClaimPeriod)
	if exec.EvenIfStopped {
		pod, err := b.pod(ctx, id)
		if err != nil {
			return nil, err
		}
		claim.Project, claim.Sandbox = describe(pod, b.api.Now()).Project(), id
		claim, err = b.WriteMark(ctx, claim)
		return func() error { return b.RemoveMarks(ctx, claim) }, err
	}
	written := b.record(&claim)
	write := func(value *string) error {
		return b.change(ctx, id, kubeapi.Change{Annotations: map[string]*string{annotationExec + claim.ID: value}})
	}
	return func() error { return write(nil) }, write(written)
}

// commandFor sends the variables ahead in a file, because a command is part of a URL, which the cluster's audit log keeps.
func (b *Backend) commandFor(ctx context.Context, pod string, exec backend.Exec) (command []string, _ error) {
	var secret []string
	for _, variable := range exec.Env {
		if strings.HasPrefix(variable, backend.ExecVariable+"=") {
			command = []string{"env", variable}
		} else if strings.Contains(variable, "=") {
			secret = append(secret, variable)
		}
	}
	var file string
	if len(secret) > 0 {
		file = supervisor.Dir + "/variables-" + newID()
		streams := remotecommand.StreamOptions{Stdin: strings.NewReader(shellescape.QuoteCommand(secret))}
		if err := b.runScript(ctx, pod, []string{"sh", "-c", `umask 077; cat >"$1"`, "sh", file}, streams); err != nil {
			return nil, fmt.Errorf("sending the variables: %w", err)
		}
	}
	if exec.Stdin != nil && exec.Terminal == nil {
		command = append(command, holdingOutput...)
	}
	if exec.Detached {
		command = append(command, "sh", "-c", `trap '' HUP; "$@" >/dev/null 2>&1 &`, "sh")
	}
	return slices.Concat(command, []string{"sh", "-c", execScript, "sh", exec.WorkingDir, file}, exec.Command), nil
}

// EndExec implements backend.Backend.
func (b *Backend) EndExec(ctx context.Context, id, _, value string) error {
	pod, _, err := b.running(ctx, id)
	if pod != nil {
		_, err = b.api.Exec(ctx, pod.Name, sandboxContainer, []string{"sh", "-c", backend.EndExecScript, "sh", backend.ExecVariable + "=" + value}, noStreams)
	}
	if err != nil {
		return fmt.Errorf("the command may still be running in the sandbox: %w", err)
	}
	return nil
}

// runScript runs one of the plugin's own scripts in a sandbox's container. If that exits with code 127, the error is backend.ErrNoGit.
func (b *Backend) runScript(ctx context.Context, pod string, command []string, streams remotecommand.StreamOptions) error {
	var stderr text.FirstBytes
	if streams.Stderr = &stderr; streams.Stdin != nil {
		command = slices.Concat(holdingOutput, command)
	}
	code, err := b.api.Exec(ctx, pod, sandboxContainer, command, streams)
	return cmp.Or(err, backend.ScriptError(code, stderr))
}
