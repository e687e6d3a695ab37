package dockertest

import (
	"context"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// Emit sends an event about a container, such as events.ActionOOM. The engine sends the usual events by itself.
func (e *Engine) Emit(ref string, action events.Action) {
	defer e.lock()()
	e.emitContainer(must(e.findContainer(ref)), action, nil)
}

// DropEventStreams ends every open event stream with an error, as a restart of the engine does.
func (e *Engine) DropEventStreams() {
	defer e.lock()()
	e.disconnects++
	e.notify()
}

func (e *Engine) emit(kind events.Type, action events.Action, id string, attributes map[string]string) {
	now := time.Now()
	e.events = append(e.events, events.Message{
		Type: kind, Action: action, Actor: events.Actor{ID: id, Attributes: attributes},
		Scope: "local", Time: now.Unix(), TimeNano: now.UnixNano(),
	})
	e.notify()
}

func (e *Engine) emitContainer(c *containerRecord, action events.Action, extra map[string]string) {
	attributes := map[string]string{"name": c.name(), "image": c.Config.Image}
	maps.Copy(attributes, c.Config.Labels)
	maps.Copy(attributes, extra)
	e.emit(events.ContainerEventType, action, c.ID, attributes)
}

// Events implements client.APIClient. With Until, it sends the past events and then ends with io.EOF.
func (e *Engine) Events(ctx context.Context, options client.EventsListOptions) client.EventsResult {
	messages, failure := make(chan events.Message), make(chan error, 1)
	_, err := request(ctx, e, "Events", "", func() (struct{}, error) {
		next, disconnects := len(e.events), e.disconnects
		if options.Since != "" {
			next = 0
		}
		go func() { failure <- e.streamEvents(ctx, options, next, disconnects, messages) }()
		return struct{}{}, nil
	})
	if err != nil {
		failure <- err
	}
	return client.EventsResult{Messages: messages, Err: failure}
}

func (e *Engine) streamEvents(
	ctx context.Context, options client.EventsListOptions, next, disconnects int, messages chan<- events.Message,
) error {
	since, until := parseTime(options.Since), parseTime(options.Until)
	for {
		var batch []events.Message
		var dropped bool
		err := e.waitUntil(ctx, func() bool {
			batch, next, dropped = e.events[next:], len(e.events), e.disconnects != disconnects
			return len(batch) > 0 || dropped || !until.IsZero()
		})
		if err != nil {
			return err
		}
		if dropped {
			return io.ErrUnexpectedEOF
		}
		for _, message := range batch {
			if !within(time.Unix(0, message.TimeNano), since, until) || !eventMatches(options.Filters, message) {
				continue
			}
			select {
			case messages <- clone(message):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if !until.IsZero() {
			return io.EOF
		}
	}
}

func eventMatches(filters client.Filters, message events.Message) bool {
	// The action of an exec's event goes on with the command, as in "exec_start: sh".
	action, _, _ := strings.Cut(string(message.Action), ":")
	return matches(filters, message.Actor.Attributes, fields{
		"type": string(message.Type), "event": action, "container": message.Actor.ID,
	})
}

func within(at, since, until time.Time) bool {
	return !at.Before(since) && (until.IsZero() || !at.After(until))
}
