package containers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Survey is backend.Survey with Docker's own descriptions.
type Survey struct {
	Host      engine.Host
	Marks     marks.Index
	Sandboxes []Sandbox
}

// Read finds and inspects the sandboxes that the query selects.
func Read(ctx context.Context, api client.APIClient, query backend.Query) (Survey, error) {
	var (
		survey  Survey
		listed  []container.Summary
		current currentImages
		group   errgroup.Group
	)
	group.Go(func() (err error) { survey.Host, err = engine.ReadHost(ctx, api); return err })
	group.Go(func() (err error) {
		survey.Marks, err = marks.Read(ctx, engine.Marks(api), query.MarkFilter())
		return err
	})
	group.Go(func() (err error) { listed, err = engine.ContainersWhere(ctx, api, filtersFor(query)); return err })
	group.Go(func() error { current = readCurrentImages(ctx, api, query.CurrentImages); return nil })
	if err := group.Wait(); err != nil {
		return Survey{}, err
	}

	all, sidecars := separateSidecars(sandboxesAmong(ctx, api, listed))
	chosen, err := query.Choose(all, namesOf(listed))
	if err != nil {
		return Survey{}, err
	}
	host := survey.Host.Summary()
	survey.Sandboxes = engine.Map(api, chosen, func(listed backend.Sandbox) Sandbox {
		s, err := Inspect(ctx, api, listed, false)
		if err != nil {
			s.Unreadable = err
		}
		s.SetMarks(survey.Marks[s.ID], survey.Host.Now())
		s.Limits = host.Enforced(s.Limits)
		if s.BelongsTo(query.Project) && query.OnlyMarks == "" {
			ReadLastOutput(ctx, api, &s.Sandbox, survey.Host.Now())
		}
		s.Sidecars, s.Outdated = sidecars[s.ID], current.outdated(s)
		return s
	})
	survey.Sandboxes = slices.DeleteFunc(survey.Sandboxes, func(s Sandbox) bool { return errors.Is(s.Unreadable, sandbox.ErrGone) })

	if err := addRelayedPorts(ctx, api, survey.Sandboxes); err != nil {
		return Survey{}, err
	}
	if query.Idle != nil {
		findQuiet(ctx, api, survey.Sandboxes, *query.Idle, survey.Host.Now())
	}
	if len(query.Names) == 0 {
		slices.SortFunc(survey.Sandboxes, func(a, b Sandbox) int { return query.Compare(a.Facts(), b.Facts()) })
	}
	return survey, context.Cause(ctx)
}

// Find reads the one sandbox that has the name or ID prefix.
func Find(ctx context.Context, api client.APIClient, project, name string) (Sandbox, engine.Host, error) {
	query := backend.Query{Project: project, Names: []string{name}}
	survey, err := Read(ctx, api, query)
	if err != nil || len(survey.Sandboxes) == 0 {
		return Sandbox{}, survey.Host, cmp.Or(err, query.NothingFound())
	}
	return survey.Sandboxes[0], survey.Host, nil
}

var fullID = lazy.Regexp(`^[0-9a-f]{64}$`)

// filtersFor lets the engine leave out containers that the query cannot select.
func filtersFor(q backend.Query) client.Filters {
	project := sandbox.LabelProject + "=" + q.Project
	switch {
	case len(q.Names) == 1 && fullID().MatchString(q.Names[0]):
		// A watch asks for each sandbox that starts, and must not list thousands each time.
		return client.Filters{}.Add("id", q.Names[0])
	case q.Others || len(q.Names) > 0:
		return nil
	case q.Run != "":
		return engine.Labelled(project, sandbox.LabelRun+"="+q.Run)
	}
	return engine.Labelled(project)
}

func namesOf(listed []container.Summary) map[string]bool {
	names := make(map[string]bool, len(listed))
	for _, c := range listed {
		names[engine.Name(c)] = true
	}
	return names
}

// sandboxesAmong leaves out the containers that are not sandboxes. That takes a look at their images,
// because a container inherits the labels of an image that was committed from a sandbox.
func sandboxesAmong(ctx context.Context, api client.APIClient, listed []container.Summary) []backend.Sandbox {
	var labelled []backend.Sandbox
	var imageIDs []string
	for _, c := range listed {
		s := fromSummary(c)
		if s.Manager == "" && s.Project() == "" {
			continue
		}
		labelled = append(labelled, s)
		if s.Manager == "" && !s.CreatedByClient() {
			imageIDs = append(imageIDs, s.ImageID)
		}
	}
	images := readImageLabels(ctx, api, imageIDs)

	sandboxes := labelled[:0]
	for _, s := range labelled {
		switch image := images[s.ImageID]; {
		case s.Manager != "", s.CreatedByClient():
		case errdefs.IsNotFound(image.err):
			s.ImageGone = true
		case image.err != nil:
			s.Unreadable = fmt.Errorf("reading its image: %w", image.err)
		case inherited(s.Labels, image.labels):
			continue
		}
		sandboxes = append(sandboxes, s)
	}
	return sandboxes
}

type imageLabels struct {
	labels map[string]string
	err    error
}

func readImageLabels(ctx context.Context, api client.APIClient, ids []string) map[string]imageLabels {
	slices.Sort(ids)
	ids = slices.Compact(ids)
	read := engine.Map(api, ids, func(id string) imageLabels {
		image, err := engine.InspectImage(ctx, api, id)
		if err != nil || image.Config == nil {
			return imageLabels{err: err}
		}
		return imageLabels{labels: image.Config.Labels}
	})
	byID := map[string]imageLabels{}
	for i, id := range ids {
		byID[id] = read[i]
	}
	return byID
}

// inherited reports whether a container has the labels of a sandbox only because its image has them.
func inherited(ofContainer, ofImage map[string]string) bool {
	id := ofContainer[sandbox.LabelID]
	return ofImage[sandbox.LabelProject] != "" && (id == "" || id == ofImage[sandbox.LabelID])
}
