package engine

import (
	"context"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/base/parallel"
)

// Feed is a subscription to the engine's events that reconnects when the engine restarts.
type Feed struct {
	API     client.APIClient
	Filters client.Filters
	// Connected is called after each successful subscription. The caller should catch up on what it has missed.
	Connected func()
	// Lost is called once each time the connection is lost, however many attempts it takes to reconnect.
	Lost func(error)
	// Event is called for each event.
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
	// The ping comes first, because a subscription reports its failure late and has no deadline.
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
