package kubernetes

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/sandbox"
)

// runningPod is in its second run.
func runningPod(t *testing.T) *corev1.Pod {
	t.Helper()
	m, err := newManifest(backend.Spec{Command: []string{"true"}, Labels: backend.Identity{Project: "shop"}.Labels()}, time.Now())
	assert.NilError(t, err)
	m.pod.Annotations[annotationRun] = *encode(runRecord{Run: 2, Started: time.Now()})
	m.pod.Spec.NodeName = "node1"
	up := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	m.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: reporterContainer, State: up}, {Name: sandboxContainer, State: up}}
	return m.pod
}

func TestWhatAPodSaysAboutItsSandbox(t *testing.T) {
	reported := func(message string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Message: message}
		}
	}
	for name, c := range map[string]struct {
		change      func(*corev1.Pod)
		verdict     sandbox.Verdict
		code        int
		reason      string
		outOfMemory bool
	}{
		"an earlier run has ended": {change: reported("1 0"), verdict: sandbox.InUse},
		"the report is nonsense":   {change: reported("2 lots"), verdict: sandbox.InUse},
		"this run has ended":       {change: reported("2 3"), verdict: sandbox.LeftOver, code: 3},
		"it timed out":             {change: reported("2 0 timed-out"), verdict: sandbox.LeftOver, code: sandbox.ExitTimedOut},
		"its whole container was killed": {verdict: sandbox.LeftOver, code: backend.ExitKilled, outOfMemory: true, change: func(pod *corev1.Pod) {
			pod.Status.ContainerStatuses[1].RestartCount = 1
			pod.Status.ContainerStatuses[1].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "OOMKilled"}
		}},
		"its node is lost": {verdict: sandbox.Kept, reason: "node1 does not answer", change: func(pod *corev1.Pod) {
			reported("2 0")(pod)
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: "False"}, {Type: corev1.ContainersReady, Status: "True"}}
		}},
		"a later release made it": {verdict: sandbox.Kept, reason: "later release", change: func(pod *corev1.Pod) {
			reported("2 0")(pod)
			pod.Annotations[annotationSandbox] = `{"Format":2}`
		}},
		"a mark cannot be read": {verdict: sandbox.Kept, change: func(pod *corev1.Pod) {
			reported("2 0")(pod)
			pod.Annotations[annotationMark+"1"] = "{"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := runningPod(t)
			c.change(pod)
			now := time.Now().Add(time.Minute)
			s := describe(pod, now)
			s.SetMarks(s.Marks, now)
			judged := sandbox.Judge(s.Facts(), sandbox.Rules{Project: "shop"}, now)
			assert.Check(t, is.Equal(judged.Verdict, c.verdict), judged.Reason)
			assert.Check(t, is.Contains(judged.Reason, c.reason))
			assert.Check(t, is.Equal(s.ExitCode, c.code))
			assert.Check(t, is.Equal(s.OOMKilled, c.outOfMemory))
		})
	}
}

func TestAnEvictedSandboxCannotBeRead(t *testing.T) {
	pod := runningPod(t)
	pod.Status.Phase, pod.Status.Message = corev1.PodFailed, "The node was low on memory."
	assert.Check(t, describe(pod, time.Now()).Exited())
	assert.ErrorContains(t, checkUsable(pod), "its node has deleted its files (The node was low on memory.)")
}
