package engine

import (
	"context"

	"github.com/moby/moby/client"
)

// queued is a client whose short requests take turns, however many parts of a command send them.
// A limit on all connections would not do, because streams such as events and logs would keep the others waiting for ever.
type queued struct {
	client.APIClient

	turns chan struct{}
}

// takeTurn also returns if ctx ends, since the request then fails by itself.
func (q queued) takeTurn(ctx context.Context) (done func()) {
	select {
	case q.turns <- struct{}{}:
		return func() { <-q.turns }
	case <-ctx.Done():
		return func() {}
	}
}

func (q queued) Info(ctx context.Context, o client.InfoOptions) (client.SystemInfoResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.Info(ctx, o)
}

func (q queued) Ping(ctx context.Context, o client.PingOptions) (client.PingResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.Ping(ctx, o)
}

func (q queued) ContainerList(ctx context.Context, o client.ContainerListOptions) (client.ContainerListResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.ContainerList(ctx, o)
}

func (q queued) ContainerInspect(ctx context.Context, id string, o client.ContainerInspectOptions) (client.ContainerInspectResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.ContainerInspect(ctx, id, o)
}

func (q queued) ContainerUpdate(ctx context.Context, id string, o client.ContainerUpdateOptions) (client.ContainerUpdateResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.ContainerUpdate(ctx, id, o)
}

func (q queued) ImageList(ctx context.Context, o client.ImageListOptions) (client.ImageListResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.ImageList(ctx, o)
}

func (q queued) NetworkList(ctx context.Context, o client.NetworkListOptions) (client.NetworkListResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.NetworkList(ctx, o)
}

func (q queued) NetworkInspect(ctx context.Context, id string, o client.NetworkInspectOptions) (client.NetworkInspectResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.NetworkInspect(ctx, id, o)
}

func (q queued) VolumeList(ctx context.Context, o client.VolumeListOptions) (client.VolumeListResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.VolumeList(ctx, o)
}

func (q queued) ImageInspect(ctx context.Context, ref string, o ...client.ImageInspectOption) (client.ImageInspectResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.ImageInspect(ctx, ref, o...)
}
