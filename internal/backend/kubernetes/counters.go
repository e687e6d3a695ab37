package kubernetes

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"k8s.io/client-go/tools/remotecommand"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/supervisor"
)

// counterTimeout is short, because one pod that does not answer holds up the figures of all.
const counterTimeout = 5 * time.Second

// counterReader keeps one shell open in a pod. An exec for each reading would have the node start a process each time.
// The metrics API needs a server in the cluster, and the kubelet's own figures need a permission that gives the whole node.
type counterReader struct {
	requests io.Writer
	answers  *bufio.Scanner
	end      context.CancelCauseFunc
}

// OpenCounters implements backend.Cluster.
func (b *Backend) OpenCounters(ctx context.Context, id string) backend.CounterReader {
	ctx, end := context.WithCancelCause(ctx)
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	context.AfterFunc(ctx, func() {
		stdout.CloseWithError(context.Cause(ctx))
		requests.Close()
	})
	go func() {
		name, err := b.nameOf(ctx, id)
		if err == nil {
			_, err = b.api.Exec(ctx, name.name, sandboxContainer, supervisor.Counters(), remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout})
		}
		end(cmp.Or(err, errConnectionLost))
	}()
	return counterReader{requests, bufio.NewScanner(answers), end}
}

func (r counterReader) Read(ctx context.Context) (backend.Counters, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, counterTimeout, errors.New("the sandbox did not answer"))
	defer cancel()
	defer context.AfterFunc(ctx, func() { r.end(context.Cause(ctx)) })()
	// If this fails, the answers say why.
	_, _ = r.requests.Write([]byte("\n"))
	if !r.answers.Scan() {
		return backend.Counters{}, cmp.Or(r.answers.Err(), errConnectionLost)
	}
	return supervisor.ParseCounters(r.answers.Text()), nil
}

func (r counterReader) Close() { r.end(nil) }
