package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/supervisor"
)

// FindRepositories implements backend.Backend. A node tells nobody which files a container has written, so this runs find in it.
func (b *Backend) FindRepositories(ctx context.Context, s backend.Sandbox) (backend.Repositories, error) {
	found := backend.Repositories{Checkout: s.CheckoutPath()}
	pod, err := b.pod(ctx, s.ID)
	if err != nil || pod.Annotations[annotationRun] == "" {
		return backend.Repositories{}, err
	}
	// Its files are gone, and there is no sign that they were work.
	if isOver(pod) && found.Checkout == "" {
		return found, nil
	}
	if err := checkUsable(pod); err != nil {
		return found, err
	}
	var output strings.Builder
	command := backend.FindCommand(supervisor.BornFile, supervisor.Dir, found.Checkout)
	if err := b.runScript(ctx, pod.Name, command, remotecommand.StreamOptions{Stdout: &output}); err != nil {
		return found, fmt.Errorf("looking for repositories: %w", err)
	}
	found.GitDirs = backend.ParseFound(output.String())
	return found, nil
}

// Read implements backend.Backend. No second container can see a container's files, so the script runs in the sandbox
// itself. It has none of the sandbox's variables, and no more rights than the sandbox has.
func (b *Backend) Read(ctx context.Context, s backend.Sandbox, reading backend.Reading) error {
	pod, err := b.pod(ctx, s.ID)
	if err == nil {
		err = checkUsable(pod)
	}
	if err != nil {
		return err
	}
	return b.runScript(ctx, pod.Name, reading.Command(supervisor.Dir), remotecommand.StreamOptions{Stdout: reading.Stdout})
}

// checkUsable says why nothing can run in a sandbox's container, not even the plugin's own scripts.
func checkUsable(pod *corev1.Pod) error {
	switch {
	case isOver(pod):
		return fmt.Errorf("its node has deleted its files (%s)", cmp.Or(pod.Status.Message, pod.Status.Reason, "the pod has ended"))
	case nodeTrouble(pod) != nil:
		return nodeTrouble(pod)
	case statusOf(pod, sandboxContainer).State.Running == nil:
		return errors.New("its container is not up, and the node has yet to start it")
	}
	return nil
}
