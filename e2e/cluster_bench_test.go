//go:build throwaway && cluster

package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/kubeapi"
)

func BenchmarkCluster(b *testing.B) {
	c := newCluster(b)
	b.Setenv("KUBECONFIG", c.kubeconfig)
	kubectl := func(n tenant) string {
		return c.kubectl + " --context team/test -n " + n.name + " --cache-dir " + n.home
	}
	b.Run("Run", func(b *testing.B) {
		n := c.tenant(b)
		ours := n.shell("docker harness run -- true")
		theirs := n.shell(kubectl(n) + " run peer-$$ --rm --attach --restart Never --image " + c.image(gitImage) + " -- true")
		measureInTurns(b, 2, ours, theirs)
		report(b, 1, measureInTurns(b, 9, ours, theirs))
	})
	b.Run("Requests", func(b *testing.B) {
		const count = 20
		n, requests := c.tenant(b).counted()
		n.newRepository()
		n.must("run", "true")
		for _, args := range [][]string{
			{"run", "-d", "--clone", "-e", "KEY=made-up", "--count", strconv.Itoa(count), "--run", "all", "sh", "-c", "echo work >file"},
			{"wait", "--run", "all"},
			{"sandboxes", "ls"},
			{"prune", "-f"},
		} {
			byKind, total := requests(args...), 0
			for _, number := range byKind {
				total += number
			}
			b.Log(args[0], byKind)
			b.ReportMetric(float64(total)/count, args[0]+"-requests/sandbox")
		}
	})
	n, made := c.tenant(b), 1
	var template corev1.Pod
	assert.NilError(b, json.Unmarshal([]byte(n.kubectl("get", "pod", n.idle("template", ""), "-o", "json")), &template))
	for _, size := range []int{500, 5000} {
		b.Run(fmt.Sprint("List", size), func(b *testing.B) {
			n.copyPod(template, made, size)
			made = size
			assert.Equal(b, len(n.must("sandboxes", "ls", "-q").lines()), size)
			ours, theirs := n.shell("docker harness sandboxes ls >/dev/null"), n.shell(kubectl(n)+" get pods -o json >/dev/null")
			report(b, 0.7, measureInTurns(b, 5, ours, theirs))
		})
	}
}

// copyPod makes sandboxes that stay pending, and that the scheduler spends no time on.
func (n tenant) copyPod(template corev1.Pod, from, to int) {
	api, err := kubeapi.Connect("", n.name)
	assert.NilError(n.t, err)
	var group errgroup.Group
	group.SetLimit(16)
	for i := from; i < to; i++ {
		pod := template.DeepCopy()
		pod.ObjectMeta = metav1.ObjectMeta{Name: fmt.Sprint("copy-", i), Labels: pod.Labels, Annotations: pod.Annotations}
		pod.Labels["harness.sandbox"], pod.Spec.NodeName, pod.Spec.SchedulerName = fmt.Sprintf("%012x%020d", i, 0), "", "nobody"
		group.Go(func() error { return api.Create(n.t.Context(), kubeapi.Pods, pod) })
	}
	assert.NilError(n.t, group.Wait())
}
