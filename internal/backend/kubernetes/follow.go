package kubernetes

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	corev1 "k8s.io/api/core/v1"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Follow implements backend.Cluster.
func (b *Backend) Follow(ctx context.Context, project string, follower backend.Follower) {
	changed := func(pod *corev1.Pod, isGone bool) {
		s := describe(pod, b.api.Now())
		s.SetMarks(s.Marks, b.api.Now())
		if b.remember(pod); isGone {
			s.State = sandbox.StateRemoving
			b.known.Delete(s.ID)
		}
		follower.Changed(s)
	}
	var version string
	pauses := backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: 30 * time.Second}
	for wasLost := false; ctx.Err() == nil; _ = parallel.Sleep(ctx, pauses.NextBackOff()) {
		// This also shows whether the cluster answers, which a watch that ends at once does not.
		latest, err := b.api.LatestVersion(ctx)
		if err == nil && version == "" {
			version = latest
			follower.Connected()
		}
		if err == nil {
			version, err = b.api.WatchPods(ctx, ofProject(project), version, changed)
		}
		if err != nil && !wasLost && ctx.Err() == nil {
			follower.Lost(b.unreachable(err))
		}
		if wasLost = err != nil; wasLost {
			version = ""
		} else {
			pauses.Reset()
		}
	}
}
