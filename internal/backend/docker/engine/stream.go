package engine

import (
	"context"
	"time"
)

// Stream is an idle timeout for a transfer or a build. The work may take any time as long as it makes progress.
type Stream struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timeout time.Duration
	timer   *time.Timer
}

// NewStream returns a context that is cancelled when there has been no progress for the timeout of a Slow request.
func NewStream(ctx context.Context) (context.Context, *Stream) {
	s := &Stream{timeout: Timeout(Slow(ctx))}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.timer = time.AfterFunc(s.timeout, func() { s.cancel(TimeoutError{s.timeout}) })
	return s.ctx, s
}

// Alive records progress, which restarts the timeout.
func (s *Stream) Alive() { s.timer.Reset(s.timeout) }

// Write counts any bytes as progress, so that a Stream can be used with io.TeeReader.
func (s *Stream) Write(p []byte) (int, error) {
	s.Alive()
	return len(p), nil
}

// End stops the timeout. It returns the work's error or, if the work was cancelled, the reason for that.
func (s *Stream) End(err error) error {
	if err != nil && s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	s.timer.Stop()
	s.cancel(nil)
	return err
}

// Hijack is Do for a request that takes over its connection. The client ignores the context while it waits for such
// an answer, so the request runs in a goroutine. If the answer comes too late, it is passed to discard.
func Hijack[R any](ctx context.Context, request func(context.Context) (R, error), discard func(R)) (R, error) {
	type answer struct {
		result R
		err    error
	}
	return Do(ctx, func(ctx context.Context) (none R, _ error) {
		answers := make(chan answer)
		go func() {
			result, err := request(ctx)
			select {
			case answers <- answer{result, err}:
			case <-ctx.Done():
				if err == nil {
					discard(result)
				}
			}
		}()
		select {
		case a := <-answers:
			return a.result, a.err
		case <-ctx.Done():
			return none, ctx.Err()
		}
	})
}
