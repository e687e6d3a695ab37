package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/moby/moby/client"
)

// Snapshot returns a client that asks the engine each question about containers, images and
// marks once, so that several judgements share one reading. Never act on what it says.
func Snapshot(api client.APIClient) client.APIClient { return &snapshot{APIClient: api} }

type snapshot struct {
	client.APIClient

	info       answers[client.SystemInfoResult]
	containers answers[client.ContainerListResult]
	container  answers[client.ContainerInspectResult]
	images     answers[client.ImageListResult]
	networks   answers[client.NetworkListResult]
	network    answers[client.NetworkInspectResult]
	image      answers[client.ImageInspectResult]
	history    answers[client.ImageHistoryResult]
}

type answers[R any] struct{ byQuestion sync.Map }

func (a *answers[R]) once(question string, ask func() (R, error)) (R, error) {
	asking := sync.OnceValues(ask)
	answer, _ := a.byQuestion.LoadOrStore(question, &asking)
	result, err := (*answer.(*func() (R, error)))()
	if err != nil {
		// A failure is not kept, so that the question can be tried again.
		a.byQuestion.CompareAndDelete(question, answer)
	}
	return result, err
}

func (s *snapshot) Info(ctx context.Context, o client.InfoOptions) (client.SystemInfoResult, error) {
	return s.info.once("", func() (client.SystemInfoResult, error) { return s.APIClient.Info(ctx, o) })
}

func (s *snapshot) ContainerList(ctx context.Context, o client.ContainerListOptions) (client.ContainerListResult, error) {
	return s.containers.once(fmt.Sprint(o), func() (client.ContainerListResult, error) { return s.APIClient.ContainerList(ctx, o) })
}

func (s *snapshot) ContainerInspect(ctx context.Context, id string, o client.ContainerInspectOptions) (client.ContainerInspectResult, error) {
	return s.container.once(fmt.Sprint(id, o), func() (client.ContainerInspectResult, error) {
		result, err := s.APIClient.ContainerInspect(ctx, id, o)
		result.Raw = nil // Nothing reads it, and it would double the snapshot's memory.
		return result, err
	})
}

func (s *snapshot) ImageList(ctx context.Context, o client.ImageListOptions) (client.ImageListResult, error) {
	return s.images.once(fmt.Sprint(o), func() (client.ImageListResult, error) { return s.APIClient.ImageList(ctx, o) })
}

func (s *snapshot) NetworkList(ctx context.Context, o client.NetworkListOptions) (client.NetworkListResult, error) {
	return s.networks.once(fmt.Sprint(o), func() (client.NetworkListResult, error) { return s.APIClient.NetworkList(ctx, o) })
}

func (s *snapshot) ImageInspect(ctx context.Context, ref string, o ...client.ImageInspectOption) (client.ImageInspectResult, error) {
	return s.image.once(fmt.Sprint(ref, o), func() (client.ImageInspectResult, error) { return s.APIClient.ImageInspect(ctx, ref, o...) })
}

func (s *snapshot) ImageHistory(ctx context.Context, ref string, o ...client.ImageHistoryOption) (client.ImageHistoryResult, error) {
	return s.history.once(fmt.Sprint(ref, o), func() (client.ImageHistoryResult, error) { return s.APIClient.ImageHistory(ctx, ref, o...) })
}

func (s *snapshot) NetworkInspect(ctx context.Context, id string, o client.NetworkInspectOptions) (client.NetworkInspectResult, error) {
	return s.network.once(fmt.Sprint(id, o), func() (client.NetworkInspectResult, error) { return s.APIClient.NetworkInspect(ctx, id, o) })
}
