package commands

import (
	"context"
	"net"

	"github.com/docker/cli/cli/command"
	"github.com/moby/moby/client"
)

// This file adapts the client with which docker/cli's own code connects a terminal to a container.

type cliWithClient struct {
	command.Cli

	api client.APIClient
}

func (c cliWithClient) Client() client.APIClient { return c.api }

func (a *app) cliForTerminal() command.Cli { return cliWithClient{a, detachableClient{a.Client()}} }

// detachableClient makes the detach keys work over plain TCP. Such a connection copies the input by itself, and wraps the error
// that stands for those keys. docker/cli then takes them for the end of the input, and waits for ever.
type detachableClient struct{ client.APIClient }

func withoutOwnCopying(conn net.Conn) net.Conn {
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return conn
	}
	return struct {
		net.Conn
		client.CloseWriter
	}{tcp, tcp}
}

func (c detachableClient) ContainerAttach(
	ctx context.Context, id string, options client.ContainerAttachOptions,
) (client.ContainerAttachResult, error) {
	result, err := c.APIClient.ContainerAttach(ctx, id, options)
	result.Conn = withoutOwnCopying(result.Conn)
	return result, err
}

func (c detachableClient) ExecAttach(ctx context.Context, id string, options client.ExecAttachOptions) (client.ExecAttachResult, error) {
	result, err := c.APIClient.ExecAttach(ctx, id, options)
	result.Conn = withoutOwnCopying(result.Conn)
	return result, err
}

// attachmentClient ends an attachment together with its context. By itself, RunAttach would go on printing the sandbox's
// output until the sandbox has stopped, which would be over the dashboard.
type attachmentClient struct {
	client.APIClient

	attached context.Context
}

func (c attachmentClient) ContainerAttach(
	ctx context.Context, id string, options client.ContainerAttachOptions,
) (client.ContainerAttachResult, error) {
	result, err := c.APIClient.ContainerAttach(ctx, id, options)
	if err == nil {
		context.AfterFunc(c.attached, result.Close)
	}
	return result, err
}

func (c attachmentClient) ContainerWait(_ context.Context, id string, options client.ContainerWaitOptions) client.ContainerWaitResult {
	return c.APIClient.ContainerWait(c.attached, id, options)
}
