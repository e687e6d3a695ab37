package limits

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker-harness/docker-harness/internal/backend"
)

type clusterPlace struct{ backend.Cluster }

func (clusterPlace) canForce() bool { return false }

func (c clusterPlace) check(caps Caps) error { return c.CheckLimits(caps.Limits()) }

func (c clusterPlace) survey(ctx context.Context, query backend.Query) (survey, error) {
	read, err := c.List(ctx, query)
	found := survey{host: read.Host, marks: read.Marks}
	for _, s := range read.Sandboxes {
		found.sandboxes = append(found.sandboxes, subject{Sandbox: s, memoryWithSwap: s.Limits.MemoryBytes})
	}
	return found, err
}

func (c clusterPlace) memoryInUse(ctx context.Context, id string) (int64, error) {
	counters, err := c.readCounters(ctx, id)
	if err != nil {
		// The end of a sandbox's command kills the shell that reads the counters. The pod stays, so another one can answer.
		counters, err = c.readCounters(ctx, id)
	}
	if err == nil && counters.MemoryBytes == 0 {
		err = errors.New("its runtime does not show it")
	}
	return counters.MemoryBytes, err
}

func (c clusterPlace) readCounters(ctx context.Context, id string) (backend.Counters, error) {
	reader := c.OpenCounters(ctx, id)
	defer reader.Close()
	return reader.Read(ctx)
}

func (c clusterPlace) resize(ctx context.Context, s subject, want, _ Caps) (Caps, []string, error) {
	after := s.Limits
	var failures []error
	for _, r := range Resources() {
		if value, asked := want[r]; asked && value == 0 && OfLimits(s.Limits)[r] != 0 {
			failures = append(failures, fmt.Errorf("a cluster cannot remove a pod's %s limit; set a higher one instead", r))
		}
	}
	if want[CPUs] > 0 || want[Memory] > 0 {
		var err error
		after, err = c.Resize(ctx, s.ID, want.Limits())
		failures = append(failures, err)
	}
	return OfLimits(after), nil, errors.Join(failures...)
}
