package kubernetes

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/supervisor"
)

// fillCheckout writes a checkout into the new sandbox's volume, as the sandbox's own user.
func (b *Backend) fillCheckout(ctx context.Context, id, pod string, checkout backend.Checkout) (lacksGit bool, _ error) {
	recipient := backend.Recipient{Name: pod}
	// The script's own git must trust the directory too, although the script clears git's variables.
	script := `git() { command git -c safe.directory='*' "$@"; }; env git version >/dev/null 2>&1 || exit 127` + "\n" + checkout.Script
	err := b.unpack(ctx, id, checkout, recipient)
	if err == nil {
		err = b.runScript(ctx, pod, append([]string{"sh", "-c", script, "sh"}, checkout.Args...), remotecommand.StreamOptions{})
	}
	if recipient.LacksGit = errors.Is(err, backend.ErrNoGit); recipient.LacksGit {
		err = b.unpack(ctx, id, checkout, recipient)
	}
	if err != nil {
		return false, fmt.Errorf("copying the repository into it: %w", err)
	}
	return recipient.LacksGit, nil
}

func (b *Backend) unpack(ctx context.Context, id string, checkout backend.Checkout, recipient backend.Recipient) error {
	archive := pipe(func(to io.Writer) error { return checkout.Archive(ctx, to, recipient) })
	defer archive.Close()
	return b.unpackIn(ctx, id, checkout.Path, func(to io.Writer) error { return dropTopDirectory(tar.NewReader(archive), tar.NewWriter(to)) })
}

func pipe(write func(io.Writer) error) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(write(writer)) }()
	return reader
}

// dropTopDirectory leaves out the directory of the volume, whose mode only root may set.
func dropTopDirectory(from *tar.Reader, to *tar.Writer) error {
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		}
		if err != nil {
			return err
		}
		if _, header.Name, _ = strings.Cut(header.Name, "/"); header.Name == "" {
			continue
		}
		header.Format = tar.FormatPAX
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil { //nolint:gosec // The archive is the plugin's own, and is not compressed.
			return err
		}
	}
}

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
