package commands

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/prune"
)

func addBudgetFlags(cmd *cobra.Command, budget *prune.Budget) {
	flags := cmd.Flags()
	flags.Var(optionalFlag(&budget.MaxBytes, "bytes", units.ParseMaxSpace), "max-disk",
		"Remove more until the engine uses at most this much disk space (default: disk.max)")
	flags.Var(optionalFlag(&budget.BuildCacheBytes, "bytes", units.ParseSpace), "max-build-cache",
		"Shrink the build cache to this size, oldest records first (default: disk.build-cache)")
	flags.Var(optionalFlag(&budget.MinFreeBytes, "bytes", units.ParseSpace), "min-free",
		"Remove more until this much of the engine's disk is free (default: disk.min-free)")
}

func addAllProjectsFlag(cmd *cobra.Command, all *bool) {
	cmd.Flags().BoolVarP(all, "all", "a", false, "Cover every project on the engine, each by the rules that it has recorded there")
}

// checkNoProjectIsChosen refuses the global flags that --all would have to ignore.
func (a *app) checkNoProjectIsChosen() error {
	if a.global.Project != "" || a.global.ImageVersion != "" || a.global.Registry != "" {
		return badUsage("--all covers every project, so it cannot be used with --project, --image-version or --registry")
	}
	if chosen := cmp.Or(a.global.Cluster, os.Getenv("HARNESS_CLUSTER"), config.NoCluster); chosen != config.NoCluster {
		return badUsage("--all covers the projects on a Docker engine, so it cannot be used with --cluster or HARNESS_CLUSTER")
	}
	if here, err := a.loadProject(); err == nil && here.Cluster != nil {
		a.notef("Note: --all covers only the Docker engine, and not this project's sandboxes on the cluster %s.", here.Cluster)
	}
	return nil
}
