package kubernetes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/kubeapi"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Room implements backend.Cluster. It leaves out services.
func (b *Backend) Room(ctx context.Context, project string, limits sandbox.Limits) (room backend.Room, _ error) {
	free := map[string]corev1.ResourceList{}
	err := kubeapi.ListEverywhere(ctx, b.api, "nodes", func(page *corev1.NodeList) {
		for _, node := range page.Items {
			if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }) {
				free[node.Name] = node.Status.Allocatable
			}
		}
	})
	if err != nil {
		return room, err
	}
	subtract := func(page *corev1.PodList) {
		for i := range page.Items {
			pod := &page.Items[i]
			isOwn := pod.Namespace == b.api.Namespace && pod.Labels[labelID] != "" && pod.Labels[sandbox.LabelProject] == labelValue(project)
			if left := free[pod.Spec.NodeName]; left != nil && !isOwn && !isOver(pod) {
				for name, amount := range requestsOf(pod.Spec.Containers) {
					rest := left[name]
					rest.Sub(amount)
					left[name] = rest
				}
			}
		}
	}
	err = kubeapi.ListEverywhere(ctx, b.api, kubeapi.Pods, subtract)
	if room.OnlyOwnNamespace = apierrors.IsForbidden(err); room.OnlyOwnNamespace {
		err = kubeapi.List(ctx, b.api, kubeapi.Pods, "", subtract)
	}
	need := requestsOf(containersWith(limits))
	for _, left := range free {
		fit := left.Pods().Value()
		for name, each := range need {
			fit = min(fit, new(left[name]).MilliValue()/each.MilliValue())
		}
		room.Nodes, room.Sandboxes = room.Nodes+1, room.Sandboxes+max(fit, 0)
	}
	return room, err
}

// requestsOf returns what a pod with these containers takes from its node.
func requestsOf(containers []corev1.Container) corev1.ResourceList {
	sum := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)}
	for _, c := range containers {
		addTo(sum, "", c.Resources.Requests)
	}
	return sum
}

// containersWith returns the resources of the two containers that every sandbox has.
func containersWith(limits sandbox.Limits) []corev1.Container {
	return []corev1.Container{{Resources: resourcesOf(limits)}, {Resources: reporterResources()}}
}

// addTo adds amounts to a sum, in which their names have a prefix.
func addTo(sum corev1.ResourceList, prefix corev1.ResourceName, amounts corev1.ResourceList) {
	for name, amount := range amounts {
		amount.Add(sum[prefix+name])
		sum[prefix+name] = amount
	}
}
