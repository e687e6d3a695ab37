package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/kubeapi"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

const (
	// schedulingTimeout lets the pods that have just been removed give back their room.
	schedulingTimeout = 10 * time.Second
	// startTimeout is long, because a node may have to pull an image of several gigabytes.
	startTimeout = 10 * time.Minute
	// quotaPollInterval is for a wait for room in a quota, of which a client is not told.
	quotaPollInterval = 3 * time.Second
)

const freeRoom = "A stopped sandbox holds its room until it is removed, as by: docker harness prune --min-age 0"

// Create implements backend.Backend. It returns when the pod's containers are running, and its supervisor is waiting.
func (b *Backend) Create(ctx context.Context, spec backend.Spec) (created backend.Created, err error) {
	if err := b.CheckSpec(spec); err != nil {
		return created, err
	}
	m, err := newManifest(spec, b.api.Now())
	if err != nil {
		return created, err
	}
	patience, stop := context.WithCancel(ctx)
	defer stop()
	if spec.Waiting.Context != nil {
		defer context.AfterFunc(spec.Waiting.Context, stop)()
	}
	defer func() {
		if err != nil {
			// If only the answer to the creation was lost, the pod is found by its label.
			err = errors.Join(err, b.Remove(context.WithoutCancel(ctx), m.id, true))
		}
	}()

	if err := b.createPod(ctx, patience, m.pod, spec.Waiting); err != nil {
		return created, err
	}
	// A Secret can name its owner only once that exists. One that came first would stay if this process were killed.
	for _, secret := range m.secrets {
		secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: m.pod.Name, UID: m.pod.UID}}
		if err := b.api.Create(ctx, kubeapi.Secrets, secret); err != nil {
			return created, fmt.Errorf("storing its variables in a Secret: %w", err)
		}
	}
	if err := b.awaitContainers(patience, m.id, spec.Waiting); err != nil {
		return created, err
	}
	created.Sandbox = describe(m.pod, b.api.Now())
	created.Sandbox.SetEnv(spec.Env)
	if spec.Checkout != nil {
		created.LacksGit, err = b.fillCheckout(patience, m.id, m.pod.Name, *spec.Checkout)
	}
	return created, err
}

func (b *Backend) createPod(ctx, patience context.Context, pod *corev1.Pod, waiting backend.Waiting) error {
	for {
		err := b.api.Create(ctx, kubeapi.Pods, pod)
		_, quota, overQuota := strings.Cut(fmt.Sprint(err), "exceeded quota: ")
		switch {
		case err == nil:
			b.remember(pod)
			return nil
		case apierrors.IsAlreadyExists(err):
			return fmt.Errorf("the name %s is already in use by a pod in the namespace %s", pod.Name, b.api.Namespace)
		case overQuota && !waiting.ForRoom:
			return fmt.Errorf("the quota of the namespace %s has no room for it (%s). --wait would wait for room. %s", b.api.Namespace, quota, freeRoom)
		case overQuota:
			waiting.Say("Waiting for room in the quota of the namespace " + b.api.Namespace + ". " + freeRoom)
		case strings.Contains(err.Error(), "violates PodSecurity"):
			return fmt.Errorf("the namespace %s does not allow this sandbox; a user such as 1000:1000, in sandboxes.user or --user, "+
				"meets every level of Pod Security: %w", b.api.Namespace, err)
		default:
			return fmt.Errorf("the cluster %s did not create its pod: %w", b.api, err)
		}
		if err := parallel.Sleep(patience, quotaPollInterval); err != nil {
			return err
		}
	}
}

func (b *Backend) awaitContainers(ctx context.Context, id string, waiting backend.Waiting) error {
	scheduling, cancel := context.WithCancel(ctx)
	defer cancel()
	if !waiting.ForRoom {
		defer time.AfterFunc(schedulingTimeout, cancel).Stop()
	}
	var node, why string
	err := b.await(scheduling, id, func(pod *corev1.Pod) (bool, error) {
		node, why = pod.Spec.NodeName, conditionOf(pod, corev1.PodScheduled).Message
		// The rest is about other pods that could be made to leave.
		if why, _, _ = strings.Cut(why, ". "); why != "" && waiting.ForRoom {
			waiting.Say("Waiting for a node that has room; " + why + ". " + freeRoom)
		}
		return node != "", nil
	})
	if err != nil && ctx.Err() == nil && scheduling.Err() != nil {
		return fmt.Errorf("no node has room for it (%s). --wait would wait for one, as for a cluster that grows. %s",
			cmp.Or(why, "the scheduler has not answered"), freeRoom)
	}
	if err != nil {
		return err
	}

	late := fmt.Errorf("the node %s has not started it within %s", node, units.Duration(startTimeout))
	ctx, cancel = context.WithTimeoutCause(ctx, startTimeout, late)
	defer cancel()
	defer time.AfterFunc(schedulingTimeout, func() { waiting.Say("Waiting for the node " + node + " to pull the image and start the pod") }).Stop()
	return b.await(ctx, id, func(pod *corev1.Pod) (bool, error) {
		if err := startFailure(pod); err != nil {
			return false, err
		}
		for _, c := range pod.Spec.Containers {
			// Whether a service stays up is for StartCompanions to say.
			if status := statusOf(pod, c.Name); status.State.Running == nil && lastExitOf(status) == nil {
				return false, nil
			}
		}
		return true, nil
	})
}

// startFailure explains a pod that is not going to start. Kubernetes would try again for ever.
func startFailure(pod *corev1.Pod) error {
	if isOver(pod) {
		return fmt.Errorf("the node %s refused it: %s", pod.Spec.NodeName, cmp.Or(pod.Status.Message, pod.Status.Reason))
	}
	for _, status := range pod.Status.ContainerStatuses {
		waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
			return fmt.Errorf("the node %s cannot pull the image %s: %s", pod.Spec.NodeName, status.Image, waiting.Message)
		case "CreateContainerConfigError", "CreateContainerError":
			// The node can be quicker than the creation of the Secret, and then tries again.
			if !strings.HasPrefix(waiting.Message, `secret "harness-`) {
				return fmt.Errorf("the node %s cannot create its container %s: %s", pod.Spec.NodeName, status.Name, waiting.Message)
			}
		}
	}
	if exit := lastExitOf(statusOf(pod, sandboxContainer)); exit != nil {
		return fmt.Errorf("its container did not start (on a cluster, an image needs sh, mkfifo, sleep and rm): %s",
			cmp.Or(exit.Message, exit.Reason))
	}
	return nil
}
