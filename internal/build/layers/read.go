package layers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// An image that someone is removing gives several different errors before it gives "not found",
// so a failure is tried again once.
const (
	tries      = 2
	retryDelay = 500 * time.Millisecond
)

// Read lists the layers of every image on the engine. It reads their sizes only for the images with these IDs.
func Read(ctx context.Context, api client.APIClient, ids []string) (*Ledger, error) {
	listed, err := engine.Images(ctx, api)
	if err != nil {
		return nil, err
	}
	withSizes := map[string]bool{}
	for _, id := range ids {
		withSizes[id] = true
	}
	type result struct {
		stack stack
		err   error
	}
	results := engine.Map(api, listed, func(summary image.Summary) result {
		s, err := backoff.Retry(ctx, func() (stack, error) {
			s, err := readStack(ctx, api, summary.ID, withSizes[summary.ID])
			return s, engine.IgnoreNotFound(err)
		}, backoff.WithBackOff(backoff.NewConstantBackOff(retryDelay)), backoff.WithMaxTries(tries))
		return result{s, err}
	})
	ledger := newLedger()
	var failures []error
	for i, r := range results {
		failures = append(failures, r.err)
		ledger.add(listed[i].ID, r.stack)
	}
	if err := errors.Join(failures...); err != nil {
		return nil, fmt.Errorf("reading the images' layers: %w", err)
	}
	return ledger, nil
}

func readStack(ctx context.Context, api client.APIClient, id string, withSizes bool) (stack, error) {
	details, err := engine.InspectImage(ctx, api, id)
	if err != nil {
		return stack{}, err
	}
	var history []image.HistoryResponseItem
	if withSizes {
		history, err = engine.ImageHistory(ctx, api, id)
		if err != nil {
			return stack{}, err
		}
	}
	return newStack(details.RootFS.Layers, history), nil
}
