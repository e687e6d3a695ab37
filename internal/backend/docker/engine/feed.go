package engine

import (
	"context"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/base/parallel"
)

// Feed is a subscription to the engine's events that outlives restarts of the engine.
type Feed struct {
	API     client.APIClient
	Filters client.Filters
	// Connected is called once events flow, at first and after each loss: the time to catch up on what was missed.
	Connected func()
	// Lost is called once for each loss.
	Lost  func(error)
	Event func(events.Message)
}

const reconnectPause = 500 * time.Millisecond

// Follow delivers events until ctx ends.
func (f Feed) Follow(ctx context.Context) {
	for reported := false; ; {
		connected, err := f.followOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		if connected || !reported {
			f.Lost(err)
			reported = true
		}
		if parallel.Sleep(ctx, reconnectPause) != nil {
			return
		}
	}
}

func (f Feed) followOnce(ctx context.Context) (connected bool, err error) {
	// A subscription reports its failure late, and has no deadline of its own.
	if _, err := Call(ctx, f.API.Ping, client.PingOptions{}); err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream := f.API.Events(ctx, client.EventsListOptions{Filters: f.Filters})
	f.Connected()
	for {
		select {
		case message := <-stream.Messages:
			f.Event(message)
		case err := <-stream.Err:
			return true, err
		}
	}
}
