package kubernetes

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/client-go/tools/remotecommand"

	"github.com/docker-harness/docker-harness/internal/backend"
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
