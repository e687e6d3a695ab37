// Package engine sends requests to the Docker engine. It puts a deadline on each request,
// runs many of them in parallel, and works around the differences between engines.
package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

const defaultTimeout = 30 * time.Second

type timeoutKey struct{}

// WithTimeout sets how long each request made under ctx may take.
func WithTimeout(ctx context.Context, d time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, d)
}

// Timeout returns how long each request made under ctx may take.
func Timeout(ctx context.Context) time.Duration {
	if d, ok := ctx.Value(timeoutKey{}).(time.Duration); ok {
		return d
	}
	return defaultTimeout
}

// Slow lengthens the timeout for requests that walk or delete files, which can take minutes on a large sandbox.
func Slow(ctx context.Context) context.Context { return WithTimeout(ctx, 10*Timeout(ctx)) }

// Brief shortens the timeout for a request that only checks whether the engine is there.
// By default, doctor then reports a silent engine within ten seconds, even after two earlier pings.
func Brief(ctx context.Context) context.Context {
	return WithTimeout(ctx, max(3500*time.Millisecond, Timeout(ctx)/10))
}

// TimeoutError is the error of a request that got no answer in time.
type TimeoutError struct{ After time.Duration }

func (e TimeoutError) Error() string {
	return fmt.Sprintf("the engine did not answer within %s", units.Duration(e.After))
}

// Do runs one request under the timeout. If the request is cut short, Do returns the reason as its error.
func Do[R any](ctx context.Context, request func(context.Context) (R, error)) (R, error) {
	timeout := Timeout(ctx)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, TimeoutError{timeout})
	defer cancel()
	result, err := request(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

// Call is Do for a client method that takes options.
func Call[O, R any](ctx context.Context, method func(context.Context, O) (R, error), options O) (R, error) {
	return Do(ctx, func(ctx context.Context) (R, error) { return method(ctx, options) })
}

// CallOn is Do for a client method that takes an object's ID and options.
func CallOn[O, R any](
	ctx context.Context, method func(context.Context, string, O) (R, error), id string, options O,
) (R, error) {
	return Do(ctx, func(ctx context.Context) (R, error) { return method(ctx, id, options) })
}

// Map is parallel.Map with as many workers as suit the connection to the engine.
func Map[T, R any](api client.APIClient, items []T, f func(T) R) []R {
	return parallel.Map(Concurrency(api), items, f)
}
