package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/kubeapi"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/supervisor"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Start implements backend.Backend.
func (b *Backend) Start(ctx context.Context, id string) error {
	for {
		pod, err := b.pod(ctx, id)
		if err != nil {
			return err
		}
		s := describe(pod, b.api.Now())
		switch s.SetMarks(s.Marks, b.api.Now()); {
		case s.State == sandbox.StatePaused:
			return b.Unpause(ctx, id)
		case s.Running():
			return nil
		case s.ShellOpen:
			return errors.New("a shell is open in it, which the end of its command would kill; leave the shell first")
		}
		last, err := decode[runRecord](pod, annotationRun)
		if err := errors.Join(err, checkUsable(pod)); err != nil {
			return err
		}
		// The version makes sure that only one of two clients starts the run.
		run := runRecord{Run: last.Run + 1, Started: b.api.Now(), Restarts: statusOf(pod, sandboxContainer).RestartCount}
		err = b.change(ctx, id, kubeapi.Change{ResourceVersion: pod.ResourceVersion, Annotations: map[string]*string{annotationRun: encode(run)}})
		if apierrors.IsConflict(err) {
			continue
		}
		if err != nil {
			return err
		}
		// A very short command can end, and have this script killed, before the script has exited.
		code, err := b.api.Exec(ctx, pod.Name, sandboxContainer, supervisor.Start(run.Run), noStreams)
		if err == nil && code != 0 && code != backend.ExitKilled {
			err = fmt.Errorf("the script that starts it exited with code %d", code)
		}
		if apierrors.IsForbidden(err) {
			// Nothing has run. After any other failure the command may have, and Stop finds out.
			return errors.Join(err, b.recordEnding(ctx, id, supervisor.Ending{Run: run.Run, ExitCode: sandbox.ExitSetupFailed}))
		}
		return err
	}
}

func (b *Backend) recordEnding(ctx context.Context, id string, ending supervisor.Ending) error {
	return b.change(ctx, id, kubeapi.Change{Annotations: map[string]*string{annotationEnding: encode(endingRecord{ending, b.api.Now()})}})
}

// Wait implements backend.Backend. It goes on waiting while a node does not answer, since the command may still be running.
func (b *Backend) Wait(ctx context.Context, id string) (exitCode int, _ error) {
	err := b.await(ctx, id, func(pod *corev1.Pod) (bool, error) {
		s := describe(pod, b.api.Now())
		exitCode = s.ExitCode
		if s.BeingRemoved() && !s.Exited() {
			return false, sandbox.ErrGone
		}
		return !s.Running(), nil
	})
	if errors.Is(err, sandbox.ErrGone) {
		err = failure.New(sandbox.ErrGone, "its pod was deleted before its command had ended")
	}
	return exitCode, err
}

// running reads the pod of a sandbox whose command is running. For any other, it returns nil without an error.
func (b *Backend) running(ctx context.Context, id string) (*corev1.Pod, runRecord, error) {
	pod, err := b.pod(ctx, id)
	if err != nil || !describe(pod, b.api.Now()).Running() {
		return nil, runRecord{}, ignoreGone(err)
	}
	run, err := decode[runRecord](pod, annotationRun)
	if err := errors.Join(err, checkUsable(pod)); err != nil {
		return nil, run, err
	}
	return pod, run, nil
}

// Stop implements backend.Backend.
func (b *Backend) Stop(ctx context.Context, s backend.Sandbox) error {
	pod, run, err := b.running(ctx, s.ID)
	if pod == nil {
		return err
	}
	creation, err := decode[creationRecord](pod, annotationSandbox)
	if err != nil {
		return err
	}
	var written strings.Builder
	_, err = b.api.Exec(ctx, pod.Name, sandboxContainer, supervisor.Stop(run.Run, creation.StopSignal), noStreams)
	if err == nil {
		_, err = b.api.Exec(ctx, pod.Name, sandboxContainer, supervisor.LastEnding(), remotecommand.StreamOptions{Stdout: &written})
	}
	if ending, isEnding := supervisor.ParseEnding(written.String()); isEnding && ending.Run == run.Run {
		return ignoreGone(b.recordEnding(ctx, s.ID, ending))
	}
	// Someone else may have stopped or removed it meanwhile.
	if pod, now, lookupErr := b.running(ctx, s.ID); pod == nil || now.Run != run.Run {
		return lookupErr
	}
	return errors.Join(errors.New("its command did not end"), err)
}

// Signal implements backend.Cluster.
func (b *Backend) Signal(ctx context.Context, id, signal string) error {
	pod, _, err := b.running(ctx, id)
	if pod != nil {
		_, err = b.api.Exec(ctx, pod.Name, sandboxContainer, supervisor.SignalCommand(signal), noStreams)
	}
	return err
}

// Pause implements backend.Backend. Kubernetes cannot freeze a container, so its processes get SIGSTOP.
func (b *Backend) Pause(ctx context.Context, id string) error {
	pod, run, err := b.running(ctx, id)
	if pod == nil {
		return err
	}
	// It is shown as paused first, so that it can never be frozen without anyone knowing.
	if err := b.change(ctx, id, kubeapi.Change{Annotations: map[string]*string{annotationPaused: new(strconv.Itoa(run.Run))}}); err != nil {
		return ignoreGone(err)
	}
	if err := b.runScript(ctx, pod.Name, supervisor.SignalAll("STOP"), noStreams); err != nil {
		return errors.Join(err, b.Unpause(ctx, id))
	}
	return nil
}

// Unpause implements backend.Backend.
func (b *Backend) Unpause(ctx context.Context, id string) error {
	pod, _, err := b.running(ctx, id)
	if pod == nil {
		return err
	}
	if _, err := b.api.Exec(ctx, pod.Name, sandboxContainer, supervisor.SignalAll("CONT"), noStreams); err != nil {
		return err
	}
	return ignoreGone(b.change(ctx, id, kubeapi.Change{Annotations: map[string]*string{annotationPaused: nil}}))
}
