package commands

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

func newNetworkCommand(a *app) *cobra.Command {
	return group("network", "Show and update the allowlist: the hosts that sandboxes can reach", `
		docker harness network ls
		docker harness network apply`,
		newNetworkListCommand(a),
		newNetworkAllowCommand(a),
		newNetworkPresetsCommand(a),
		&cobra.Command{
			Use:   "apply",
			Short: "Apply the allowlist and the keys in harness.yaml to the sandboxes that exist",
			Long: "Apply the network settings in harness.yaml to the sandboxes that were started with an allowlist or with keys,\n" +
				"and give each key the value that its variable has now.\n\n" +
				"The sandboxes keep running. Only the connections that are no longer allowed are closed.",
			Example: `
				docker harness network apply`,
			RunE: func(cmd *cobra.Command, _ []string) error { return runNetworkApply(cmd.Context(), a) },
		},
	)
}

var networkTable = output.Table[egress.SandboxAllowlist]{
	Header: []string{"SANDBOX ID", "NAME", "STATUS", "KEYS", "ALLOWS"},
	Cells: func(r egress.SandboxAllowlist, o output.Options) []string {
		allows := cmp.Or(strings.Join(r.Allow, ", "), "nothing")
		if r.Standing == egress.Outside {
			allows = "any host that its network can reach"
		}
		return []string{o.ID(r.ID), r.Name, string(r.Standing), strings.Join(r.Keys, ", "), o.Truncate(allows, 80)}
	},
	Key: func(r egress.SandboxAllowlist, o output.Options) string { return o.ID(r.ID) },
}

func newNetworkListCommand(a *app) *cobra.Command {
	var format output.Options
	cmd := &cobra.Command{
		Use:     "ls [OPTIONS]",
		Aliases: []string{"list"},
		Short:   "Show the allowlist that applies to each running sandbox",
		Example: `
			docker harness network ls --no-trunc`,
		RunE: func(cmd *cobra.Command, _ []string) error { return runNetworkList(cmd.Context(), a, format) },
	}
	addListFlags[egress.SandboxAllowlist](cmd, &format)
	return cmd
}

func runNetworkList(ctx context.Context, a *app, format output.Options) error {
	p, api, err := a.openEngine()
	if err != nil {
		return err
	}
	rows, err := egress.ListAllowlists(ctx, api, p.Project, p.Allowlists())
	if err != nil {
		return cannotStart(err)
	}
	if p.Network.Allow == nil {
		a.printTotal(format, "harness.yaml has no network.allow, so new sandboxes can reach any host.")
	} else {
		a.printTotal(format, "harness.yaml allows: "+p.Network.Allow.Describe())
	}
	return networkTable.Print(a.Out(), format, rows)
}

func runNetworkApply(ctx context.Context, a *app) error {
	p, api, err := a.openEngine()
	if err != nil {
		return err
	}
	c := a.clientOn(p, api)
	results, err := withApproval(ctx, a, c, func() ([]harness.Result, error) { return c.ApplyAllowlist(ctx) })
	if errors.Is(err, harness.ErrPolicyNotApproved) {
		return cannotStart(err)
	}
	if err == nil && len(results) == 0 {
		a.notef("No sandbox has an allowlist yet. Sandboxes that you start with docker harness run will get it.")
	}
	return a.printResults(harness.Updated, results, err)
}
