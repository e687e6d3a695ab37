package kubernetes

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/sandbox"
)

const reconnectPause = time.Second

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
	for wasLost := false; ctx.Err() == nil; _ = parallel.Sleep(ctx, reconnectPause) {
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
		}
	}
}
