package usage

import (
	"context"
	"errors"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/sandbox"
)

type clusterSite struct {
	cluster backend.Cluster
	project string
	pods    map[string]measuredPod
}

// measuredPod is the connection to a running sandbox, and its last answer.
type measuredPod struct {
	reader backend.CounterReader
	last   sample
}

// OnCluster keeps a connection to each of a project's running sandboxes, until the context of the Sample that opened it ends.
// The sandboxes of other projects get no figures, since those take a command inside them.
func OnCluster(cluster backend.Cluster, project string) Site {
	return &clusterSite{cluster: cluster, project: project}
}

func (c *clusterSite) snapshot() Site { return c }

func (c *clusterSite) Survey(ctx context.Context, query backend.Query) (Survey, error) {
	read, err := c.cluster.List(ctx, query)
	survey := Survey{Machine: Machine{Host: read.Host, Name: c.cluster.Name(), Product: "Kubernetes"}, Marks: read.Marks}
	for _, s := range read.Sandboxes {
		survey.Sandboxes = append(survey.Sandboxes, containers.Sandbox{Sandbox: s})
	}
	return survey, err
}

func (c *clusterSite) Sample(ctx context.Context, survey Survey) []Use {
	measured := parallel.Map(c.cluster.Concurrency(), survey.Sandboxes, func(s containers.Sandbox) measuredPod { return c.measure(ctx, s.Facts()) })
	uses, pods := make([]Use, len(measured)), map[string]measuredPod{}
	for i, s := range survey.Sandboxes {
		uses[i], pods[s.ID] = useOf(s.Facts(), c.pods[s.ID].last, measured[i].last), measured[i]
	}
	for id, earlier := range c.pods {
		if earlier.reader != nil && pods[id].reader == nil {
			earlier.reader.Close()
		}
	}
	c.pods = pods
	return uses
}

// measure leaves out a paused sandbox, in which the script that reads the counters would be paused too.
func (c *clusterSite) measure(ctx context.Context, s sandbox.Sandbox) measuredPod {
	now := measuredPod{last: sample{backend.Counters{MemoryKill: s.OOMKilled}, s.Started}}
	if s.State != sandbox.StateRunning || s.Unreadable != nil || !s.BelongsTo(c.project) {
		return now
	}
	reader := c.pods[s.ID].reader
	if reader == nil {
		reader = c.cluster.OpenCounters(ctx, s.ID)
	}
	if counters, err := reader.Read(ctx); err == nil {
		now.reader, now.last.Counters = reader, counters
	} else {
		reader.Close()
	}
	return now
}

func (*clusterSite) capacity(context.Context, MeterOptions, Reading) Capacity {
	return Capacity{Err: errors.ErrUnsupported}
}
