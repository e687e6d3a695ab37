package engine

import (
	"bytes"
	"context"
	"io"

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

func (q queued) ImageHistory(ctx context.Context, ref string, o ...client.ImageHistoryOption) (client.ImageHistoryResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.ImageHistory(ctx, ref, o...)
}

func (q queued) VolumeInspect(ctx context.Context, name string, o client.VolumeInspectOptions) (client.VolumeInspectResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.VolumeInspect(ctx, name, o)
}

func (q queued) ServerVersion(ctx context.Context, o client.ServerVersionOptions) (client.ServerVersionResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.ServerVersion(ctx, o)
}

func (q queued) ExecCreate(ctx context.Context, id string, o client.ExecCreateOptions) (client.ExecCreateResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.ExecCreate(ctx, id, o)
}

func (q queued) ExecInspect(ctx context.Context, id string, o client.ExecInspectOptions) (client.ExecInspectResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.ExecInspect(ctx, id, o)
}

func (q queued) ContainerTop(ctx context.Context, id string, o client.ContainerTopOptions) (client.ContainerTopResult, error) {
	defer q.takeTurn(ctx)()
	return q.APIClient.ContainerTop(ctx, id, o)
}

// ContainerStats reads a single sample to its end during the turn, because its connection is not free until then.
func (q queued) ContainerStats(ctx context.Context, id string, o client.ContainerStatsOptions) (client.ContainerStatsResult, error) {
	if o.Stream {
		return q.APIClient.ContainerStats(ctx, id, o)
	}
	defer q.takeTurn(ctx)()
	result, err := q.APIClient.ContainerStats(ctx, id, o)
	if err != nil {
		return result, err
	}
	defer result.Body.Close()
	sample, err := io.ReadAll(result.Body)
	return client.ContainerStatsResult{Body: io.NopCloser(bytes.NewReader(sample))}, err
}
