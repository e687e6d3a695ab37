package engine

import (
	"context"
	"time"
)

// Stream is the deadline of a transfer or a build, which may take any time as long as it shows signs of life.
type Stream struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	silence time.Duration
	timer   *time.Timer
}

// NewStream returns a context that ends after a silence as long as a slow request may take.
func NewStream(ctx context.Context) (context.Context, *Stream) {
	s := &Stream{silence: Timeout(Slow(ctx))}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.timer = time.AfterFunc(s.silence, func() { s.end(TimeoutError{s.silence}) })
	return s.ctx, s
}

// Alive notes a sign of life.
func (s *Stream) Alive() { s.timer.Reset(s.silence) }

// Write takes any bytes as a sign of life, for io.TeeReader.
func (s *Stream) Write(p []byte) (int, error) {
	s.Alive()
	return len(p), nil
}

// End returns the work's error, or the reason why the work was cancelled.
func (s *Stream) End(err error) error {
	if err != nil && s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	s.timer.Stop()
	s.end(nil)
	return err
}

// Hijack is Do for a request that takes over its connection. The client waits for that answer without watching the context.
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
