package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/supervisor"
	"github.com/docker-harness/docker-harness/sandbox"
)

// describe reads a pod as a sandbox, except for its variables. It leaves the marks to be applied with SetMarks.
func describe(pod *corev1.Pod, now time.Time) backend.Sandbox {
	creation, creationErr := decode[creationRecord](pod, annotationSandbox)
	run, runErr := decode[runRecord](pod, annotationRun)
	s := backend.Sandbox{ContainerName: pod.Name, Inspected: true, Marks: marksOn(pod, annotationMark), Sandbox: sandbox.Sandbox{
		ID: pod.Labels[labelID], Name: pod.Name, Node: pod.Spec.NodeName, StopTimeout: supervisor.GracePeriod,
		Image: creation.Image, ImageID: creation.Labels[backend.LabelImageID],
		State: sandbox.StateCreated, Created: cmp.Or(creation.Created, pod.CreationTimestamp.Time), Started: run.Started,
		Unreadable: cmp.Or(creationErr, runErr, nodeTrouble(pod)),
	}}
	if creation.Format != format {
		s.Unreadable = cmp.Or(creationErr, errors.New("its pod was made by a later release, or has lost its annotations"))
		creation.Labels = map[string]string{sandbox.LabelProject: pod.Labels[sandbox.LabelProject]}
	}
	s.SetLabels(creation.Labels)
	setContainer(&s, pod)

	switch ending, hasEnded := endingOf(pod, run); {
	case hasEnded:
		setEnding(&s, ending)
	case run.Run > 0 && pod.Annotations[annotationPaused] == strconv.Itoa(run.Run):
		s.State = sandbox.StatePaused
	case run.Run > 0:
		s.State = sandbox.StateRunning
	}
	for _, claim := range marksOn(pod, annotationExec) {
		if s.Running() && claim.Created.After(s.Started) && claim.Expired(now) == "" {
			s.Execs++
		}
	}
	if pod.DeletionTimestamp != nil && s.Unreadable == nil {
		s.State = sandbox.StateRemoving
	}
	return s
}

func setContainer(s *backend.Sandbox, pod *corev1.Pod) {
	c := containerOf(pod)
	s.Terminal, s.OpenStdin = c.TTY, c.Stdin
	s.Limits = limitsInForce(pod)
	for _, m := range c.VolumeMounts {
		switch volumeKindOf(m.Name) {
		case diskVolume:
			name := shortDigest(s.ID + m.Name)
			s.Mounts = append(s.Mounts, sandbox.Mount{Type: sandbox.MountVolume, Source: name, Destination: m.MountPath, ReadOnly: m.ReadOnly})
			s.AnonymousVolumes = append(s.AnonymousVolumes, name)
		case memoryVolume:
			s.Mounts = append(s.Mounts, sandbox.Mount{Type: sandbox.MountTmpfs, Destination: m.MountPath, ReadOnly: m.ReadOnly})
		case ownVolume:
		}
	}
}

// containerOf finds the sandbox's container by its name, because a service mesh may put its own first.
func containerOf(pod *corev1.Pod) corev1.Container {
	if i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == sandboxContainer }); i >= 0 {
		return pod.Spec.Containers[i]
	}
	return corev1.Container{}
}

func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == container }); i >= 0 {
		return pod.Status.ContainerStatuses[i]
	}
	return corev1.ContainerStatus{}
}

func lastExitOf(status corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// endingOf asks each witness of a run's end in turn: a client, the reporter, and the node.
func endingOf(pod *corev1.Pod, run runRecord) (_ endingRecord, hasEnded bool) {
	if seen, err := decode[endingRecord](pod, annotationEnding); err == nil && run.Run > 0 && seen.Run == run.Run {
		return seen, true
	}
	if exit := lastExitOf(statusOf(pod, reporterContainer)); exit != nil {
		if reported, isEnding := supervisor.ParseEnding(exit.Message); isEnding && reported.Run == run.Run {
			return endingRecord{reported, exit.FinishedAt.Time}, true
		}
	}
	status, killed := statusOf(pod, sandboxContainer), supervisor.Ending{Run: run.Run, ExitCode: backend.ExitKilled}
	if exit := lastExitOf(status); run.Run > 0 && exit != nil && (status.State.Running == nil || status.RestartCount > run.Restarts) {
		killed.OutOfMemory = exit.Reason == "OOMKilled"
		return endingRecord{killed, exit.FinishedAt.Time}, true
	}
	return endingRecord{killed, conditionOf(pod, corev1.PodReady).LastTransitionTime.Time}, isOver(pod)
}

func setEnding(s *backend.Sandbox, ending endingRecord) {
	s.State, s.ExitCode, s.OOMKilled, s.TimedOut = sandbox.StateExited, ending.ExitCode, ending.OutOfMemory, ending.TimedOut
	s.SetupFailed, s.SetUp = ending.NotSetUp && ending.ExitCode == sandbox.ExitSetupFailed, !ending.NotSetUp
	// A node's times are in whole seconds.
	s.Finished = slices.MaxFunc([]time.Time{ending.Finished, s.Started, s.Created}, time.Time.Compare)
	if s.TimedOut {
		s.ExitCode = sandbox.ExitTimedOut
	}
}

// isOver reports whether the node has given a pod up, as in an eviction. Its files are then gone.
func isOver(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// nodeTrouble needs no permission to read nodes: only the control plane calls a pod unready whose containers are ready.
func nodeTrouble(pod *corev1.Pod) error {
	unready := conditionOf(pod, corev1.PodReady).Status == corev1.ConditionFalse && len(pod.Spec.ReadinessGates) == 0
	if unready && conditionOf(pod, corev1.ContainersReady).Status == corev1.ConditionTrue || pod.Status.Phase == corev1.PodUnknown {
		return fmt.Errorf("its node %s does not answer", pod.Spec.NodeName)
	}
	return nil
}
