package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/docker/cli/opts"
	"github.com/moby/moby/client"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// keptByFlag is the reason in the keep mark that --keep writes.
const keptByFlag = "run --keep"

type runOptions struct {
	harness.CreateOptions

	entrypoint    *string
	envFiles      []string
	labels        opts.ListOpts
	labelFiles    []string
	keep          bool
	keepOnFailure bool
	remove        bool
	cloneRef      *string
	withChanges   bool
	// count is zero unless --count is given.
	count int
}

func (o *runOptions) addFlags(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	addIdentityFlags(flags, &o.CreateOptions)
	addLimitFlags(flags, o.Limits)
	flags.BoolVarP(&o.Detached, "detach", "d", false, "Run in the background and print the sandbox's ID")
	flags.BoolVarP(&o.OpenStdin, "interactive", "i", false, "Keep stdin open")
	flags.BoolVarP(&o.Terminal, "tty", "t", false, "Allocate a terminal")
	addEnvFlags(cmd, &o.Env, &o.envFiles)
	o.addDockerFlags(cmd)
	flags.StringVarP(&o.WorkingDir, "workdir", "w", "", "Working directory inside the sandbox")
	flags.StringVarP(&o.User, "user", "u", "",
		`User to run as: NAME, UID[:GID], or "host" for yourself (default: sandboxes.user)`)
	flags.StringVar(&o.Name, "name", "", "Name of the sandbox")
	flags.Var(optionalFlag(&o.entrypoint, "string", oneLine), "entrypoint", "Override the image's entrypoint")
	flags.StringVar(&o.Network, "network", "", "Network to join")
	// docker run has this hidden alias too.
	flags.StringVar(&o.Network, "net", "", "Network to join")
	flags.Lookup("net").Hidden = true
	flags.Var(valueFlag(&o.Image, "string", nonEmpty), "image",
		"Image to run: the name of one of the project's images, or any image reference (default: sandboxes.image)")
	flags.Var(durationFlag(&o.Timeout), "timeout",
		"Stop the sandbox after this long, even with -d. It then counts as failed. 0 means never (default: sandboxes.timeout)")
	flags.BoolVar(&o.NoServices, "no-services", false, "Do not start the services in harness.yaml")
	flags.BoolVar(&o.Build, "build", false, "Build the image first if it is missing or stale")
	flags.BoolVar(&o.keep, "keep", false, "Keep the sandbox when its command ends")
	flags.BoolVar(&o.keepOnFailure, "keep-on-failure", false, "Keep the sandbox if its command fails")
	flags.BoolVar(&o.WaitForMemory, "wait", false, "Wait until there is room for the sandbox: enough memory and disk.min-free, or a node and quota")
	flags.BoolVar(&o.remove, "rm", false, "Has no effect: without -d, the sandbox is removed anyway unless it is kept")
	flags.Var(optionalFlag(&o.cloneRef, "ref", parseRef), "clone",
		"Give the sandbox its own checkout of this repository, at HEAD or as --clone=REF (default: sandboxes.workspace)")
	flags.Lookup("clone").NoOptDefVal = "HEAD"
	flags.BoolVar(&o.withChanges, "with-changes", false, "Like --clone, and add your uncommitted changes to tracked files")
	flags.Var(valueFlag(&o.count, "int", parseSandboxCount), "count",
		"With -d, start this many sandboxes, called NAME-1 to NAME-N. Each has its number in HARNESS_INDEX")
	_ = cmd.RegisterFlagCompletionFunc("image", a.completeImages)
}

func parseRef(written string) (string, error) { return nonEmpty(strings.TrimSpace(written)) }

func parseSandboxCount(written string) (int, error) {
	count, err := units.ParseCount(written)
	if err == nil && (count < 1 || count > harness.MaxCount) {
		err = fmt.Errorf("it must be between 1 and %d", harness.MaxCount)
	}
	return int(count), err
}

func (o runOptions) streams() backend.Streams {
	return backend.Streams{Terminal: o.Terminal, OpenStdin: o.OpenStdin, Attached: !o.Detached}
}

// resolve checks the flags against each other, and reads the files that they name.
func (o runOptions) resolve(ctx context.Context, a *app, api client.APIClient) (harness.CreateOptions, error) {
	create := o.CreateOptions
	if o.entrypoint != nil {
		create.Entrypoint = []string{*o.entrypoint}
	}
	if o.Terminal {
		create.TerminalRows, create.TerminalColumns = a.Out().GetTtySize()
	}
	if o.cloneRef != nil || o.withChanges {
		create.Clone = &harness.CloneOptions{Ref: orElse(o.cloneRef, ""), WithChanges: o.withChanges}
	}
	if o.count > 0 && !o.Detached {
		return create, errors.New("--count needs -d, because only one sandbox can have the terminal")
	}
	switch {
	case o.keep:
		create.Keep = &harness.KeepOptions{Reason: keptByFlag}
	case o.keepOnFailure:
		create.Keep = &harness.KeepOptions{Reason: "run --keep-on-failure", IfFailed: true}
	}

	var envErr, labelsErr error
	create.Env, envErr = a.withEnvFiles(o.Env, o.envFiles)
	create.Labels, labelsErr = o.readLabels(a)
	if err := errors.Join(envErr, labelsErr); err != nil {
		return create, err
	}
	if err := a.In().CheckTty(o.OpenStdin && !o.Detached, o.Terminal); err != nil {
		return create, err
	}
	return create, o.checkDockerRunMistakes(ctx, api)
}

// checkDockerRunMistakes refuses a command line that would have meant something else to docker run.
func (o runOptions) checkDockerRunMistakes(ctx context.Context, api client.APIClient) error {
	if o.remove && o.Detached {
		return errors.New("--rm cannot be used with -d, because prune is what removes a detached sandbox. " +
			"Use --ttl to say how long it is needed")
	}
	// No program has a colon in its name, but an argument to an entrypoint may have one.
	if api == nil || o.Image != "" || o.entrypoint != nil || len(o.Command) == 0 || !strings.Contains(o.Command[0], ":") {
		return nil
	}
	if _, err := engine.InspectImage(ctx, api, o.Command[0]); err == nil {
		return fmt.Errorf("run takes a command, but %s is an image. Try: docker harness run --image %s",
			o.Command[0], shellescape.QuoteCommand(o.Command))
	}
	return nil
}
