package commands

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/limits"
)

type labelsOptions struct {
	purpose sandbox.Purpose
	args    bool
}

func newLabelsCommand(a *app) *cobra.Command {
	var options labelsOptions
	cmd := &cobra.Command{
		Use:   "labels [OPTIONS]",
		Short: "Print the labels that make a container a sandbox",
		Example: `
			docker harness labels --role coder --owner $$ >labels && docker run --label-file labels IMAGE
			flags=$(docker harness labels --args --title 'Fix login' --ttl 2h) && eval "docker run $flags IMAGE"`,
		RunE: func(cmd *cobra.Command, _ []string) error { return runLabels(cmd.Context(), a, options) },
	}
	addPurposeFlags(cmd.Flags(), &options.purpose)
	cmd.Flags().BoolVar(&options.args, "args", false, "Print flags for docker run, with the project's caps, quoted for a POSIX shell")
	return cmd
}

func addPurposeFlags(flags *pflag.FlagSet, purpose *sandbox.Purpose) {
	flags.Var(valueFlag(&purpose.Role, "string", oneLine), "role", "What the sandbox is for")
	flags.Var(valueFlag(&purpose.Run, "string", oneLine), "run", "The run that the sandbox belongs to")
	flags.Var(valueFlag(&purpose.Title, "string", oneLine), "title", "A line about its work")
	flags.Var(durationFlag(&purpose.TTL), "ttl", "A lease: how long it is needed after its creation or last renewal")
	flags.Var(valueFlag(&purpose.Owner, "pid", ownerToken), "owner", "The process that needs it")
}

func ownerToken(s string) (string, error) {
	pid, err := units.ParseCount(s)
	if err != nil || pid == 0 {
		return "", fmt.Errorf("%q is not a process ID", s)
	}
	return owner.Token(int(pid))
}

func runLabels(ctx context.Context, a *app, options labelsOptions) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	options.purpose.Project, options.purpose.Workdir = cfg.Project, a.workdir()
	labels := options.purpose.Labels()
	var words []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !options.args {
			a.printf("%s=%s", key, labels[key])
		}
		words = append(words, "--label", key+"="+labels[key])
	}
	if !options.args {
		return nil
	}
	api, err := a.connect()
	if err != nil {
		return err
	}
	defaults, err := limits.ReadDefaults(ctx, api, cfg.LimitsProject())
	if err != nil {
		return cannotStart(err)
	}
	a.notes(defaults.Notes)
	a.printf("%s", shellescape.QuoteCommand(append(words, capArgs(defaults.Caps)...)))
	return nil
}

func capArgs(caps limits.Caps) []string {
	var words []string
	if cpus := caps[limits.CPUs]; cpus > 0 {
		words = append(words, "--cpus", units.CPUs(cpus))
	}
	if memory := strconv.FormatInt(caps[limits.Memory], 10); memory != "0" {
		words = append(words, "--memory", memory, "--memory-swap", memory)
	}
	if pids := caps[limits.PIDs]; pids > 0 {
		words = append(words, "--pids-limit", strconv.FormatInt(pids, 10))
	}
	return words
}
