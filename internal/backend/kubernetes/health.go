package kubernetes

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/kubeapi"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Version implements backend.Cluster.
func (b *Backend) Version(ctx context.Context) (string, error) {
	version, err := b.api.Version(ctx)
	if err == nil && b.api.LacksNamespace(ctx) {
		err = fmt.Errorf("there is no namespace %q", b.api.Namespace)
	}
	return version, err
}

// neededPermissions are those in examples/kubernetes/role.yaml.
var neededPermissions = []string{
	"create pods", "get pods", "list pods", "watch pods", "patch pods", "delete pods", "create pods/exec", "create pods/attach", "get pods/log",
	"patch pods/resize", "create secrets", "get secrets", "list secrets", "create configmaps", "list configmaps", "delete configmaps",
}

// MissingPermissions implements backend.Cluster.
func (b *Backend) MissingPermissions(ctx context.Context) (missing []string, _ error) {
	type answer struct {
		allowed bool
		err     error
	}
	for i, a := range parallel.Map(b.Concurrency(), neededPermissions, func(permission string) answer {
		allowed, err := b.api.IsAllowed(ctx, permission)
		return answer{allowed, err}
	}) {
		if a.err != nil {
			return nil, a.err
		}
		if !a.allowed {
			missing = append(missing, neededPermissions[i])
		}
	}
	return missing, nil
}

// Quotas implements backend.Cluster. It leaves out services, and the quotas that apply only to some pods.
func (b *Backend) Quotas(ctx context.Context, limits sandbox.Limits) (all []backend.Quota, _ error) {
	need := requestsOf(containersWith(limits))
	need["count/pods"] = need[corev1.ResourcePods]
	for _, c := range containersWith(limits) {
		addTo(need, "limits.", c.Resources.Limits)
		addTo(need, "requests.", c.Resources.Requests)
	}
	err := kubeapi.List(ctx, b.api, "resourcequotas", "", func(page *corev1.ResourceQuotaList) {
		for _, quota := range page.Items {
			for name, hard := range quota.Spec.Hard {
				if each, isUsed := need[name]; isUsed && len(quota.Spec.Scopes) == 0 && quota.Spec.ScopeSelector == nil {
					all = append(all, backend.Quota{Name: fmt.Sprintf("%s (%s: %s)", quota.Name, name, &hard), Sandboxes: hard.MilliValue() / each.MilliValue()})
				}
			}
		}
	})
	slices.SortFunc(all, func(a, b backend.Quota) int { return int(a.Sandboxes - b.Sandboxes) })
	return all, err
}
