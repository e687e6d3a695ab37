package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/policy"
	"github.com/docker-harness/docker-harness/sandbox"
)

// recordWriter remembers which of this machine's files a new sandbox can write to, since that outlasts the sandbox.
func (c *Client) recordWriter(id string, binds []string) {
	paths := policy.WritablePaths(binds)
	if len(paths) == 0 {
		return
	}
	writer := policy.Writer{ID: id, Engine: c.engineAddress(), Paths: paths, Policy: c.project.Policy().Policy}
	if err := c.project.PolicyStore().AddWriter(writer); err != nil {
		c.warn(fmt.Errorf("if this sandbox changes harness.yaml, the next run may not notice, "+
			"because the state directory cannot be written: %w", err))
	}
}

// endWriter records that a sandbox has stopped or is gone. It needs no request to the engine.
func (c *Client) endWriter(id string, ending Ending) {
	writer, found := c.project.PolicyStore().Writer(id)
	switch {
	case found && ending.Removed:
		c.setWriterStates([]policy.Writer{writer}, nil)
	case found && ending.Sandbox.ID != "":
		c.setWriterStates([]policy.Writer{writer}, map[string]policy.State{id: writerState(ending.Sandbox.State)})
	}
}

// updateWriters finds out which of the recorded sandboxes have ended. It makes one request, and only if there are any.
// If that fails, they still count as able to write.
func (c *Client) updateWriters(ctx context.Context) {
	writers := c.project.PolicyStore().Writers(c.engineAddress())
	if len(writers) == 0 {
		return
	}
	if states, err := c.readWriterStates(ctx); err == nil {
		c.setWriterStates(writers, states)
	}
}

func (c *Client) setWriterStates(writers []policy.Writer, states map[string]policy.State) {
	store, someEnded := c.project.PolicyStore(), false
	for _, writer := range writers {
		ended, err := store.SetState(writer, states[writer.ID])
		c.warn(err)
		someEnded = someEnded || ended
	}
	if !someEnded {
		return
	}
	// The file is read again now, because afterwards a sandbox's edit cannot be told from the user's.
	if now, err := c.project.Reload(); err == nil {
		c.warn(store.NoteIfNotWider(now.Policy()))
	}
}

func (c *Client) readWriterStates(ctx context.Context) (map[string]policy.State, error) {
	states := map[string]policy.State{}
	// Docker's own listing is one request, while List inspects each sandbox.
	if api, isDocker := c.dockerAPI(); isDocker {
		listed, err := engine.Containers(ctx, api)
		for _, container := range listed {
			states[container.ID] = writerState(sandbox.State(container.State))
		}
		return states, err
	}
	survey, err := c.backend.List(ctx, backend.Query{Project: c.Project(), Others: true})
	for _, s := range survey.Sandboxes {
		states[s.ID] = writerState(s.State)
	}
	return states, err
}

// writerState counts a sandbox that has not started yet as active, because it is about to.
func writerState(state sandbox.State) policy.State {
	if state == sandbox.StateExited || state == sandbox.StateDead {
		return policy.Stopped
	}
	return policy.Active
}

// writersOnEngine finds the sandboxes that another program or user has created, or has started again.
func (c *Client) writersOnEngine(ctx context.Context) ([]policy.Writer, error) {
	survey, err := c.backend.List(ctx, backend.Query{Project: c.Project(), Others: true})
	if err != nil {
		return nil, err
	}
	var writers []policy.Writer
	for _, s := range survey.Sandboxes {
		writer := policy.Writer{ID: s.ID}
		if writerState(s.State) == policy.Stopped {
			// The engine's clock may differ from this machine's.
			writer.Until = time.Now().Add(s.Finished.Sub(survey.Host.Now()))
		}
		for _, m := range s.Mounts {
			if m.Type == sandbox.MountBind && !m.ReadOnly {
				writer.Paths = append(writer.Paths, m.Source)
			}
		}
		writers = append(writers, writer)
	}
	return writers, nil
}

func (c *Client) engineAddress() string {
	if api, isDocker := c.dockerAPI(); isDocker {
		return api.DaemonHost()
	}
	return ""
}
