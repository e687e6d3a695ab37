// Package connect connects to BuildKit, inside a Docker engine or outside one.
package connect

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"

	"github.com/containerd/errdefs"
	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Engine connects to the BuildKit inside the engine. The connection is made on first use.
//
// API 1.53 deprecates the paths /grpc and /session. An engine that no longer has them serves gRPC on its ordinary socket,
// and sessions through a call of BuildKit's own.
func Engine(ctx context.Context, api client.APIClient, options ...buildkit.ClientOpt) (c *buildkit.Client, err error) {
	timeout := engine.Timeout(ctx)
	dial := func(ctx context.Context, open func(context.Context) (net.Conn, error)) (net.Conn, error) {
		return engine.Hijack(engine.WithTimeout(ctx, timeout), open, func(late net.Conn) { _ = late.Close() })
	}
	upgrade := func(ctx context.Context, path, protocol string, meta map[string][]string) (net.Conn, error) {
		return dial(ctx, func(ctx context.Context) (net.Conn, error) { return api.DialHijack(ctx, path, protocol, meta) })
	}
	c, err = buildkit.New(ctx, "", append(options,
		buildkit.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := upgrade(ctx, "/grpc", "h2c", nil)
			if errdefs.IsNotFound(err) {
				return dial(ctx, api.Dialer())
			}
			return conn, err
		}),
		buildkit.WithSessionDialer(func(ctx context.Context, protocol string, meta map[string][]string) (net.Conn, error) {
			conn, err := upgrade(ctx, "/session", protocol, meta)
			if errdefs.IsNotFound(err) {
				return c.Dialer()(ctx, protocol, meta)
			}
			return conn, err
		}),
	)...)
	if err != nil {
		return nil, fmt.Errorf("connecting to the engine's BuildKit: %w", err)
	}
	return c, nil
}

// Builder says how to reach a BuildKit daemon outside the engine. CA, Cert and Key are paths.
type Builder struct{ Address, CA, Cert, Key, ServerName string }

// Connect returns a client once the builder has answered.
func (b Builder) Connect(ctx context.Context) (*buildkit.Client, error) {
	address, err := url.Parse(b.Address)
	if err != nil {
		return nil, err
	}
	var options []buildkit.ClientOpt
	name := cmp.Or(b.ServerName, address.Hostname())
	if b.CA != "" {
		options = append(options, buildkit.WithServerConfig(name, b.CA))
	} else if b.Cert != "" || b.ServerName != "" {
		options = append(options, buildkit.WithServerConfigSystem(name))
	}
	if b.Cert != "" {
		options = append(options, buildkit.WithCredentials(b.Cert, b.Key))
	}
	builder, err := buildkit.New(ctx, b.Address, options...)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, engine.Timeout(ctx))
		defer cancel()
		if _, err = builder.ListWorkers(ctx); err != nil {
			_ = builder.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the builder at %s does not answer: %w", b.Address, err)
	}
	return builder, nil
}
