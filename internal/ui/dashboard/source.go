package dashboard

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/sandbox"
)

const (
	sampleEvery = 3 * time.Second
	// settle gathers a burst of events into one reading.
	settle = 300 * time.Millisecond
	// refusalsEvery is in samples.
	refusalsEvery = 5
)

// source feeds the model from the engine.
type source struct {
	Options

	ctx  context.Context
	wake chan struct{}
}

// entry is a sandbox with its verdict.
type entry struct {
	containers.Sandbox
	sandbox.Judgement
}

type (
	surveyMsg struct {
		project view
		host    engine.Host
		now     time.Time
		entries []entry
	}
	usageMsg    []usage.Use
	refusalsMsg map[string]int
	lostMsg     struct{ err error }
)

// refresh asks for a new reading, and never waits.
func (s *source) refresh() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *source) follow(project view, send func(tea.Msg)) {
	go engine.Feed{
		API: s.API,
		// A mark is a network, so keeping or releasing a sandbox elsewhere shows here too.
		Filters: client.Filters{}.Add("type", string(events.ContainerEventType), string(events.NetworkEventType)).
			Add("event", "create", "start", "die", "destroy", "pause", "unpause", "rename", "update", "oom", "exec_start", "exec_die"),
		Connected: s.refresh,
		Lost:      func(err error) { send(lostMsg{err}) },
		Event:     func(events.Message) { s.refresh() },
	}.Follow(s.ctx)

	sampler := usage.Sampler{API: s.API, Project: project.client.Project()}
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	var survey containers.Survey
	var took time.Duration
	for stale, due, samples := true, true, 0; ; {
		if now, err := s.reload(); err == nil {
			project = now
		}
		if stale {
			began := time.Now()
			fresh, err := containers.Read(s.ctx, s.API, backend.Query{Project: project.client.Project(), Others: true, CurrentImages: project.References()})
			if stale = err != nil; stale {
				send(lostMsg{err})
			} else {
				survey, took = fresh, time.Since(began)
			}
		}
		if !stale {
			send(judged(project, survey))
		}
		if !stale && due {
			send(usageMsg(sampler.Sample(s.ctx, survey.Host, survey.Sandboxes)))
			if samples++; samples%refusalsEvery == 1 {
				send(s.countRefusals(project, survey.Sandboxes))
			}
		}
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
			due = true
		case <-s.wake:
			// Health checks alone send a stream of events, which must not keep a large engine busy.
			_ = parallel.Sleep(s.ctx, max(settle, min(3*took, parallel.LongestReuse)))
			stale, due = true, false
		}
	}
}

// judged looks at each owner again, because its death is no event of the engine's.
func judged(project view, survey containers.Survey) surveyMsg {
	msg := surveyMsg{project: project, host: survey.Host, now: survey.Host.Now()}
	for _, s := range survey.Sandboxes {
		if s.Owner.State == sandbox.OwnerAlive {
			s.CheckOwner(msg.now)
		}
		msg.entries = append(msg.entries, entry{s, sandbox.Judge(s.Facts(), project.Rules(), msg.now)})
	}
	return msg
}

func (s *source) countRefusals(project view, sandboxes []containers.Sandbox) refusalsMsg {
	counts := refusalsMsg{}
	state, err := egress.Read(s.ctx, s.API, project.client.Project())
	if err != nil {
		return counts
	}
	guarded := slices.DeleteFunc(slices.Clone(sandboxes), func(box containers.Sandbox) bool {
		return !box.HasAllowlist || !box.BelongsTo(project.client.Project())
	})
	for i, reading := range state.Refusals(s.ctx, guarded, project.RefusalStore()) {
		for _, r := range reading.Refusals {
			counts[guarded[i].ID] += r.Count
		}
	}
	return counts
}
