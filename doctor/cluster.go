package doctor

import (
	"context"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// ClusterOptions describe a project whose sandboxes are pods.
type ClusterOptions struct {
	Options

	Cluster backend.Cluster
	// CheckSettings names the settings that do not work on a cluster.
	CheckSettings func() error
	// TrySandbox creates a sandbox, and removes it without starting its command. It returns the warnings that this gave.
	TrySandbox func(context.Context) (warnings []string, _ error)
	// LeftOver names the sandboxes that a prune would remove.
	LeftOver func(context.Context) ([]string, error)
}

// RunOnCluster is Run for a cluster. It is for package harness: other modules cannot name the cluster's type.
func RunOnCluster(ctx context.Context, o ClusterOptions) iter.Seq[Result] {
	const ofCluster, ofProject = "Cluster", "Project"
	return runChecks(ctx, []check{
		{name: "cluster", group: ofCluster, run: o.checkVersion},
		{name: "permissions", group: ofCluster, needs: []string{"cluster"}, run: o.checkPermissions},
		{name: "quota", group: ofCluster, needs: []string{"cluster"}, run: o.checkQuota},
		{name: "room", group: ofCluster, needs: []string{"cluster"}, run: o.checkRoom},
		{name: "settings", group: ofProject, run: o.checkSettings},
		{name: "pod", group: ofProject, needs: []string{"permissions", "settings"}, deadline: 11 * time.Minute, run: o.checkPod},
		{name: "left-overs", group: ofProject, needs: []string{"permissions"}, run: o.checkLeftOvers},
	})
}

func (o ClusterOptions) checkVersion(ctx context.Context) Result {
	version, err := o.Cluster.Version(ctx)
	if err != nil {
		return fail("%s cannot be reached: %s", o.Cluster.Name(), text.ErrorOnOneLine(err)).
			fix("check the context, the namespace and your login with: kubectl --context CONTEXT --namespace NAMESPACE get pods")
	}
	return ok("%s, Kubernetes %s", o.Cluster.Name(), version)
}

func (o ClusterOptions) checkPermissions(ctx context.Context) Result {
	switch missing, err := o.Cluster.MissingPermissions(ctx); {
	case err != nil:
		return couldNotAsk(err)
	case len(missing) > 0:
		return fail("you may not %s", strings.Join(missing, ", ")).fix("ask the cluster's administrator for the Role in examples/kubernetes/role.yaml")
	}
	return ok("you have all that are needed")
}

// takeTurns needs the watch, because a sandbox that has stopped holds its room until it is removed.
const takeTurns = `start sandboxes with "run --wait" while "watch --every 1m --min-age 0" removes those that are done`

func (o ClusterOptions) checkQuota(ctx context.Context) Result {
	switch quotas, err := o.Cluster.Quotas(ctx, o.Caps.Limits()); {
	case err != nil:
		return info("not known: %s", text.ErrorOnOneLine(err))
	case len(quotas) == 0:
		return ok("no quota limits the sandboxes in the namespace")
	case quotas[0].Sandboxes < int64(max(o.Parallel, 1)):
		return warn("the quota %s holds %s, and %d should run at once", quotas[0].Name, text.Count(int(quotas[0].Sandboxes), "sandbox"), max(o.Parallel, 1)).
			fix("lower the limits, ask for a larger quota, or " + takeTurns)
	default:
		return ok("the quota %s holds %s", quotas[0].Name, text.Count(int(quotas[0].Sandboxes), "sandbox"))
	}
}

func (o ClusterOptions) checkRoom(ctx context.Context) Result {
	room, err := o.Cluster.Room(ctx, o.Policy.Project.Name, o.Caps.Limits())
	if err != nil {
		return info("not known without the ClusterRole in examples/kubernetes/room.yaml: %s", text.ErrorOnOneLine(err))
	}
	holds := "there is room for " + text.Count(int(room.Sandboxes), "sandbox") + " on " + text.Count(int(room.Nodes), "node")
	if room.OnlyOwnNamespace {
		holds += ", less what other namespaces use"
	}
	switch wanted := max(o.Parallel, 1); {
	case room.Sandboxes < int64(wanted):
		return warn("%s, and %d should run at once", holds, wanted).fix("lower the limits, add nodes, or " + takeTurns)
	case o.Caps.Limits().MemoryBytes == 0:
		return warn("sandboxes have no memory limit, so the scheduler overfills nodes, and those delete pods with their work").
			fix("set limits.memory in harness.yaml")
	}
	return ok("%s", holds)
}

func (o ClusterOptions) checkSettings(context.Context) Result {
	switch err := o.CheckSettings(); {
	case errors.Is(err, errors.ErrUnsupported):
		return fail("%s", text.ErrorOnOneLine(err)).fix("take them out of harness.yaml")
	case err != nil:
		return fail("%s", text.ErrorOnOneLine(err)).fix("correct that, and run doctor again")
	}
	return ok("all of them work on a cluster")
}

func (o ClusterOptions) checkPod(ctx context.Context) Result {
	if o.NoProbe {
		return skip("it would start a pod")
	}
	switch warnings, err := o.TrySandbox(ctx); {
	case err != nil:
		return fail("%s", text.ErrorOnOneLine(err)).fix(`correct that, since "docker harness run" fails in the same way`)
	case len(warnings) > 0:
		return warn("%s", strings.Join(warnings, " ")).fix(`correct that, since "docker harness run" warns of it too`)
	}
	return ok("a node had room for a sandbox, pulled its image and started its pod")
}

func (o ClusterOptions) checkLeftOvers(ctx context.Context) Result {
	switch names, err := o.LeftOver(ctx); {
	case err != nil:
		return couldNotAsk(err)
	case len(names) > 0:
		return warn("%s still holding room on the nodes: %s", text.Count(len(names), "sandbox"), text.ShortList(names)).fix("docker harness prune")
	}
	return ok("none")
}

func couldNotAsk(err error) Result {
	return couldNotCheck(err).fix("run doctor again; if this happens again, ask the cluster's administrator")
}
