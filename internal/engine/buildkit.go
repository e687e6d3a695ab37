package engine

import (
	"context"
	"fmt"
	"net"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/moby/client"
)

// BuildKit connects to the BuildKit inside the engine. The connection is made on first use.
func BuildKit(ctx context.Context, api client.APIClient) (*buildkit.Client, error) {
	timeout := Timeout(ctx)
	dial := func(ctx context.Context, path, protocol string, meta map[string][]string) (net.Conn, error) {
		return Do(WithTimeout(ctx, timeout), func(ctx context.Context) (net.Conn, error) {
			return api.DialHijack(ctx, path, protocol, meta)
		})
	}
	c, err := buildkit.New(ctx, "",
		buildkit.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return dial(ctx, "/grpc", "h2c", nil)
		}),
		buildkit.WithSessionDialer(func(ctx context.Context, protocol string, meta map[string][]string) (net.Conn, error) {
			return dial(ctx, "/session", protocol, meta)
		}),
	)
	if err != nil {
		return nil, fmt.Errorf("connecting to the engine's BuildKit: %w", err)
	}
	return c, nil
}
