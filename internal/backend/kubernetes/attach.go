package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"k8s.io/client-go/tools/remotecommand"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/supervisor"
)

// lastOutputDelay is how long the output may still arrive after the pod has shown that the command has ended.
const lastOutputDelay = 2 * time.Second

// Attach implements backend.Cluster.
func (b *Backend) Attach(ctx context.Context, id string, a backend.Attachment) (exitCode int, _ error) {
	pod, err := b.pod(ctx, id)
	if err == nil {
		err = checkUsable(pod)
	}
	if err != nil {
		return 0, err
	}
	attached, detach := context.WithCancel(ctx)
	defer detach()

	// Each stream has its own marker, which comes after all of its output.
	markers, missing := make(chan supervisor.Ending, 2), 2
	if a.Terminal != nil {
		missing = 1
	}
	progress := &activity{}
	filter := func(to io.Writer) io.Writer {
		return supervisor.NewFilter(progress.watch(to), id, func(ending supervisor.Ending) {
			select {
			case markers <- ending:
			case <-attached.Done():
			}
		})
	}
	connected, lost, ended := make(chan struct{}), make(chan error, 1), make(chan error, 1)
	streams := streamsOf(a.Stdin, filter(a.Stdout), filter(a.Stderr), a.Terminal)
	go func() {
		lost <- b.api.Attach(attached, pod.Name, sandboxContainer, streams, func() { close(connected) })
	}()
	select {
	case err := <-lost:
		return 0, cmp.Or(err, errConnectionLost)
	case <-connected:
	}
	go func() {
		var err error
		if a.Start {
			err = b.Start(context.WithoutCancel(ctx), id)
		}
		if err == nil {
			_, err = b.Wait(attached, id)
		}
		// There is no marker if the run had ended before this attachment began.
		if err == nil {
			progress.awaitPause(attached, lastOutputDelay)
		}
		ended <- err
	}()

	for {
		select {
		case ending := <-markers:
			if missing--; missing == 0 {
				return ending.ExitCode, ignoreGone(b.recordEnding(context.WithoutCancel(ctx), id, ending))
			}
		case err := <-ended:
			if err != nil {
				return 0, err
			}
			return b.Wait(ctx, id)
		case err := <-lost:
			return b.explainLoss(ctx, id, err)
		}
	}
}

var errConnectionLost = errors.New("the connection to the sandbox was lost")

// explainLoss gives the pod a moment to show that its whole container has ended, as when it ran out of memory.
func (b *Backend) explainLoss(ctx context.Context, id string, err error) (exitCode int, _ error) {
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 5*time.Second, errConnectionLost)
	defer cancel()
	return b.Wait(ctx, id)
}

func streamsOf(stdin io.Reader, stdout, stderr io.Writer, terminal backend.Terminal) remotecommand.StreamOptions {
	streams := remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: stderr, Tty: terminal != nil}
	if terminal != nil {
		streams.TerminalSizeQueue = sizeQueue(terminal)
	}
	return streams
}

type sizeQueue backend.Terminal

func (q sizeQueue) Next() *remotecommand.TerminalSize {
	if size, isOpen := <-q; isOpen {
		return &remotecommand.TerminalSize{Width: size.Columns, Height: size.Rows}
	}
	return nil
}
