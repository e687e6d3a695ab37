package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

// Survey is one reading of a project's sandboxes.
type Survey struct {
	Host  engine.Host
	Marks marks.Index
	// Sandboxes are newest first, the project's own before the others.
	Sandboxes []Sandbox
}

// Read finds and inspects the sandboxes that q selects.
func Read(ctx context.Context, api client.APIClient, q Query) (Survey, error) {
	var (
		survey  Survey
		listed  []container.Summary
		current currentImages
		group   errgroup.Group
	)
	group.Go(func() (err error) { survey.Host, err = engine.ReadHost(ctx, api); return err })
	group.Go(func() (err error) { survey.Marks, err = marks.Read(ctx, api, q.Project, q.Marks...); return err })
	group.Go(func() (err error) { listed, err = engine.ContainersWhere(ctx, api, q.filters()); return err })
	group.Go(func() error { current = readCurrent(ctx, api, q.Current); return nil })
	if err := group.Wait(); err != nil {
		return Survey{}, err
	}
	chosen, err := q.choose(listed, candidates(ctx, api, listed))
	if err != nil {
		return Survey{}, err
	}
	for _, found := range engine.Map(api, chosen, func(s Sandbox) *Sandbox {
		details, err := engine.Inspect(ctx, api, s.ID)
		if errdefs.IsNotFound(err) {
			return nil
		}
		s.complete(ctx, api, survey.Host, survey.Marks, details, err)
		s.Outdated = current.outdated(s)
		return &s
	}) {
		if found != nil {
			survey.Sandboxes = append(survey.Sandboxes, *found)
		}
	}
	if q.Idle != nil {
		findQuiet(ctx, api, survey.Sandboxes, *q.Idle, survey.Host.Now())
	}
	if len(q.Names) == 0 {
		rank := map[bool]int{false: 1}
		slices.SortFunc(survey.Sandboxes, func(a, b Sandbox) int {
			return cmp.Or(rank[a.Of(q.Project)]-rank[b.Of(q.Project)], b.Created.Compare(a.Created), cmp.Compare(a.ID, b.ID))
		})
	}
	return survey, context.Cause(ctx)
}

// candidates drops the containers that are no sandboxes, which takes a look at their images.
func candidates(ctx context.Context, api client.APIClient, listed []container.Summary) []Sandbox {
	type origin struct {
		labels map[string]string
		err    error
	}
	var all []Sandbox
	images := map[string]func() origin{}
	for _, c := range listed {
		s := fromSummary(c)
		if s.Runtime == "" && s.Project() == "" {
			continue
		}
		all = append(all, s)
		if images[s.ImageID] == nil {
			images[s.ImageID] = sync.OnceValue(func() origin {
				image, err := engine.InspectImage(ctx, api, s.ImageID)
				if err != nil || image.Config == nil {
					return origin{err: err}
				}
				return origin{labels: image.Config.Labels}
			})
		}
	}
	engine.Map(api, slices.Collect(maps.Values(images)), func(read func() origin) origin { return read() })

	var sandboxes []Sandbox
	for _, s := range all {
		switch image := images[s.ImageID](); {
		case s.Runtime != "", s.madeByRun():
		case errdefs.IsNotFound(image.err):
			s.ImageGone = true
		case image.err != nil:
			s.Unreadable = fmt.Errorf("reading its image: %w", image.err)
		case inherited(s.Labels, image.labels):
			continue
		}
		sandboxes = append(sandboxes, s)
	}
	return foldSidecars(sandboxes)
}

// complete adds the facts that a listing lacks, or records why it cannot.
func (s *Sandbox) complete(ctx context.Context, api client.APIClient, host engine.Host, index marks.Index, details *container.InspectResponse, err error) {
	s.Marks = index[s.ID]
	if err == nil {
		err = s.fill(details)
	}
	if err != nil {
		s.Unreadable = fmt.Errorf("inspecting it: %w", err)
		return
	}
	s.Owner = owner.Check(s.Labels[LabelOwner], host.Now().Sub(s.Created))
	if _, detached := s.Marks.Latest(marks.Detach); detached {
		s.Owner = owner.Check("", 0)
	}
	s.Starting = s.State == container.StateCreated && s.madeByRun() && owner.Check(s.Labels[LabelMaker], 0).State == owner.Alive
	s.Visited = slices.ContainsFunc(s.Marks.Of(marks.Shell), func(m marks.Mark) bool { return m.Lapsed(host.Now()) == "" })
	execs, err := engine.Execs(ctx, api, details)
	if err != nil {
		s.Unreadable = fmt.Errorf("inspecting its execs: %w", err)
	}
	s.Execs = len(execs)
}
