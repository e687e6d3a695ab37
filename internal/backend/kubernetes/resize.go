package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

const resizeTimeout = 30 * time.Second

// Resize implements backend.Cluster.
func (b *Backend) Resize(ctx context.Context, id string, limits sandbox.Limits) (sandbox.Limits, error) {
	pod, err := b.pod(ctx, id)
	if err != nil {
		return sandbox.Limits{}, err
	}
	before, asked := limitsInForce(pod), resourcesOf(limits)
	if err := nodeTrouble(pod); err != nil {
		return before, err
	}
	generation, err := b.api.ResizePod(ctx, pod, sandboxContainer, asked)
	if apierrors.IsNotFound(err) {
		if _, err = b.pod(ctx, id); err == nil {
			err = errors.New("changing a pod's limits needs Kubernetes 1.33 or later")
		}
	}
	if err != nil {
		return before, err
	}

	want, now := limitsIn(asked), before
	late := fmt.Errorf("its node %s has not changed the limits within %s", pod.Spec.NodeName, units.Duration(resizeTimeout))
	waiting, cancel := context.WithTimeoutCause(ctx, resizeTimeout, late)
	defer cancel()
	err = b.await(waiting, id, func(pod *corev1.Pod) (bool, error) {
		if now = limitsInForce(pod); onlyAsked(now, want) == want {
			return true, nil
		}
		if onlyAsked(limitsIn(containerOf(pod).Resources), want) != want {
			return false, errReplaced
		}
		return false, resizeRefusal(pod, generation)
	})
	if err == nil || errors.Is(err, sandbox.ErrGone) || errors.Is(err, errReplaced) {
		return now, err
	}
	// Otherwise the node would carry it out at some later time, and the pod would hold that much of its quota until then.
	if _, undoErr := b.api.ResizePod(context.WithoutCancel(ctx), pod, sandboxContainer, resourcesOf(onlyAsked(before, want))); undoErr != nil {
		return now, errors.Join(err, fmt.Errorf("the request could not be taken back: %w", undoErr))
	}
	if limits.NanoCPUs > 0 && before.NanoCPUs == 0 || limits.MemoryBytes > 0 && before.MemoryBytes == 0 {
		return now, fmt.Errorf("%w. A pod's first limit cannot be taken back, so it will apply once the node can; set a lower one to replace it", err)
	}
	return now, err
}

var errReplaced = errors.New("someone else has set another limit meanwhile")

// onlyAsked leaves out the limits that a request does not name, since another request may be changing those.
func onlyAsked(limits, request sandbox.Limits) sandbox.Limits {
	if request.NanoCPUs == 0 {
		limits.NanoCPUs = 0
	}
	if request.MemoryBytes == 0 {
		limits.MemoryBytes = 0
	}
	return limits
}

// resizeRefusal leaves out what the node has said about earlier requests.
func resizeRefusal(pod *corev1.Pod, generation int64) error {
	for _, c := range pod.Status.Conditions {
		switch {
		case c.ObservedGeneration != 0 && c.ObservedGeneration < generation:
		case c.Type == corev1.PodResizePending:
			return fmt.Errorf("its node %s has no room for that (%s)", pod.Spec.NodeName, c.Message)
		case c.Type == corev1.PodResizeInProgress && c.Reason == corev1.PodReasonError:
			return fmt.Errorf("its node %s refuses that: %s", pod.Spec.NodeName, c.Message)
		}
	}
	return nil
}

// limitsInForce prefers what the node reports to what was asked for.
func limitsInForce(pod *corev1.Pod) sandbox.Limits {
	if status := statusOf(pod, sandboxContainer); status.Resources != nil && status.State.Running != nil {
		return limitsIn(*status.Resources)
	}
	return limitsIn(containerOf(pod).Resources)
}

func limitsIn(resources corev1.ResourceRequirements) sandbox.Limits {
	return sandbox.Limits{NanoCPUs: resources.Limits.Cpu().MilliValue() * 1e6, MemoryBytes: resources.Limits.Memory().Value()}
}
