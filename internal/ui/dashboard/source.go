package dashboard

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/sandbox"
)

const (
	sampleInterval = 3 * time.Second
	// eventDelay lets a burst of events cause only one refresh.
	eventDelay             = 300 * time.Millisecond
	samplesPerRefusalCount = 5
)

// source feeds the model from the engine or the cluster.
type source struct {
	Options

	ctx             context.Context
	site            usage.Site
	refreshRequests chan struct{}
	// helpers is held for reading by whatever may have started a helper container.
	helpers sync.RWMutex

	// Tests replace these two.
	newBackend func() backend.Backend
	handOver   func(tea.ExecCommand, tea.ExecCallback) tea.Cmd
}

func newSource(ctx context.Context, options Options) *source {
	// The dashboard stays with the project that it was opened for.
	options.Project = options.Project.Pinned()
	s := &source{Options: options, ctx: ctx, refreshRequests: make(chan struct{}, 1), handOver: tea.Exec}
	if options.Cluster != nil {
		s.site, s.newBackend = usage.OnCluster(options.Cluster, options.Project.Project), func() backend.Backend { return options.Cluster }
	} else {
		// The site gets no project, so that it runs no script in a sandbox. That would make the sandbox in use.
		s.site, s.newBackend = usage.OnEngine(options.API, ""), func() backend.Backend { return docker.New(options.API) }
	}
	return s
}

// requireEngine refuses a feature on a cluster.
func (s *source) requireEngine(feature string) error {
	if s.Cluster != nil {
		return fmt.Errorf("%s needs a Docker engine", feature)
	}
	return nil
}

// useHelpers keeps the dashboard from ending until done is called, so that it leaves no helper container behind.
func (s *source) useHelpers() (done func()) {
	s.helpers.RLock()
	return s.helpers.RUnlock
}

// awaitHelpers returns when the helper containers have been removed. The context must have ended.
func (s *source) awaitHelpers() {
	s.helpers.Lock()
	defer s.helpers.Unlock()
}

// entry is a sandbox with its verdict.
type entry struct {
	containers.Sandbox
	sandbox.Judgement
}

type (
	surveyMsg struct {
		project loadedProject
		host    usage.Machine
		now     time.Time
		entries []entry
	}
	usageMsg    []usage.Use
	refusalsMsg map[string][]refusal.Refusal
	offlineMsg  struct{ err error }
)

// refresh asks follow to read the sandboxes again. It never blocks.
func (s *source) refresh() {
	select {
	case s.refreshRequests <- struct{}{}:
	default:
	}
}

// follow sends the state of the engine to the model until the dashboard is closed.
func (s *source) follow(project loadedProject, send func(tea.Msg)) {
	go s.followChanges(func(err error) { send(offlineMsg{err}) })
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	var survey usage.Survey
	var took time.Duration
	var samples int
	stale, sampleDue := true, true
	for {
		if now, err := s.reload(); err == nil {
			project = now
		}
		if stale {
			began := time.Now()
			fresh, err := s.site.Survey(s.ctx, backend.Query{
				Project: project.client.Project(), Others: true, CurrentImages: project.References(),
			})
			stale = err != nil
			if stale {
				send(offlineMsg{err})
			} else {
				survey, took = fresh, time.Since(began)
			}
		}
		if !stale {
			send(s.judgeAll(project, survey))
		}
		if !stale && sampleDue {
			send(usageMsg(s.site.Sample(s.ctx, survey)))
			samples++
			if samples%samplesPerRefusalCount == 1 && s.Cluster == nil {
				if refusals, err := s.readRefusals(project, survey.Sandboxes); err == nil {
					send(refusals)
				}
			}
		}
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
			sampleDue = true
		case <-s.refreshRequests:
			// Health checks alone send a stream of events, which must not keep a large engine busy.
			_ = parallel.Sleep(s.ctx, max(eventDelay, min(3*took, parallel.LongestReuse)))
			stale, sampleDue = true, false
		}
	}
}

// followChanges has the sandboxes read again after each change.
func (s *source) followChanges(lost func(error)) {
	if s.Cluster != nil {
		s.Cluster.Follow(s.ctx, "", backend.Follower{Connected: s.refresh, Lost: lost, Changed: func(backend.Sandbox) { s.refresh() }})
		return
	}
	engine.Feed{
		API: s.API,
		// A mark is a network, so keeping or releasing a sandbox elsewhere shows here too.
		Filters: client.Filters{}.Add("type", string(events.ContainerEventType), string(events.NetworkEventType)).
			Add("event", "create", "start", "die", "destroy", "pause", "unpause",
				"rename", "update", "oom", "exec_start", "exec_die"),
		Connected: s.refresh,
		Lost:      lost,
		Event: func(event events.Message) {
			// Otherwise each look at a sandbox's work would have all the sandboxes read again.
			if labels := event.Actor.Attributes; labels[engine.LabelHelperProject] == "" || labels[sandbox.LabelProject] != "" {
				s.refresh()
			}
		},
	}.Follow(s.ctx)
}

// judgeAll checks each owner again, because the engine sends no event when an owner dies.
func (s *source) judgeAll(project loadedProject, survey usage.Survey) surveyMsg {
	msg := surveyMsg{project: project, host: survey.Machine, now: survey.Now()}
	rules := project.Record().Rules(s.ctx, s.newBackend(), project.Rules(), survey.Marks.Project())
	for _, s := range survey.Sandboxes {
		if s.Owner.State == sandbox.OwnerAlive {
			s.CheckOwner(msg.now)
		}
		msg.entries = append(msg.entries, entry{s, sandbox.Judge(s.Facts(), rules, msg.now)})
	}
	return msg
}

func (s *source) readRefusals(project loadedProject, sandboxes []containers.Sandbox) (refusalsMsg, error) {
	state, err := egress.Read(s.ctx, s.API, project.client.Project())
	if err != nil {
		return nil, err
	}
	withAllowlist := slices.DeleteFunc(slices.Clone(sandboxes), func(c containers.Sandbox) bool {
		return !c.HasProxy() || !c.BelongsTo(project.client.Project())
	})
	refusals := refusalsMsg{}
	for i, reading := range state.Refusals(s.ctx, withAllowlist, project.RefusalStore()) {
		refusals[withAllowlist[i].ID] = reading.Refusals
	}
	return refusals, nil
}
