package images

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

// Image is an image on the engine, with the verdict on it.
type Image struct {
	ID string
	// Name is its key in the project.
	Name      string
	Tags      []string
	Verdict   Verdict
	Reason    string
	SizeBytes int64
	// Unreadable is set if it is kept for want of a fact.
	Unreadable bool
	// NamedElsewhere is set if it is kept because another checkout or a Dockerfile names it.
	NamedElsewhere bool
}

// Title is the shortest name that a person can find the image by.
func (i Image) Title() string {
	if len(i.Tags) > 0 {
		return i.Tags[0]
	}
	return shortID(i.ID)
}

// List judges the images that the project built, and any others in its repositories.
func List(ctx context.Context, api client.APIClient, project Project, policy Policy) ([]Image, error) {
	listed, err := engine.Images(ctx, api)
	if err != nil {
		return nil, err
	}
	all := gather(ctx, api, project, listed)
	var now time.Time
	// A current image stays whatever else is true, and most builds leave no other.
	if slices.ContainsFunc(all, func(f facts) bool { return !project.isCurrent(f) }) {
		if now, err = addNeeds(ctx, api, project, policy, all); err != nil {
			return nil, err
		}
	}
	images := judge(project, all, policy, now)
	slices.SortStableFunc(images, func(a, b Image) int { return cmp.Compare(a.Name, b.Name) })
	return images, context.Cause(ctx)
}

func (p Project) isCurrent(f facts) bool {
	return slices.ContainsFunc(p.Images, func(s Spec) bool { return slices.Contains(f.tags, familiar(p.Reference(s))) })
}

// addNeeds finds the containers and the jobs that need each image. It returns the engine's time, if a verdict may depend on it.
func addNeeds(ctx context.Context, api client.APIClient, project Project, policy Policy, all []facts) (now time.Time, err error) {
	var (
		containers []container.Summary
		index      marks.Index
		group      errgroup.Group
	)
	group.Go(func() (err error) { containers, err = engine.Containers(ctx, api); return err })
	group.Go(func() (err error) {
		index, err = marks.Read(ctx, engine.Marks(api), marks.Filter{Project: project.Name, Having: marks.Version})
		return err
	})
	if err := group.Wait(); err != nil {
		return now, err
	}
	findUsers(all, containers, policy.Without)
	claims := index.Project()
	// The clock costs a slow request.
	if len(claims) > len(claims.Of(marks.Checkout)) || slices.ContainsFunc(all, func(f facts) bool { return !project.isCurrent(f) && !f.lastTagged.IsZero() }) {
		host, err := engine.ReadHost(ctx, api)
		if err != nil {
			return now, err
		}
		now = host.Now()
	}
	claimed := claimedVersions(claims, policy, now)
	checkouts, hints := project.otherCheckouts(claims), Hints(project)
	for i, f := range all {
		if f.stamp == nil {
			continue
		}
		all[i].claimed, all[i].need = claimed[f.stamp.Version], neededByCheckouts(f, checkouts)
		for _, hint := range hints {
			if f.isCalled(hint.Reference) {
				all[i].need = need{reason: fmt.Sprintf("the Dockerfile of %s builds on %s", hint.Image, hint.Reference)}
			}
		}
	}
	return now, nil
}

// gather reads the facts of each image that concerns the project.
func gather(ctx context.Context, api client.APIClient, project Project, listed []image.Summary) []facts {
	var repositories []string
	for _, spec := range project.Images {
		repositories = append(repositories, familiar(spec.Repository))
	}
	inRepository := func(tag string) bool {
		repository, _ := SplitReference(tag)
		return slices.Contains(repositories, repository)
	}
	parents := map[string]bool{}
	var candidates []image.Summary
	for _, summary := range listed {
		parents[summary.ParentID] = true
		if summary.Labels[labelProject] == project.Name || slices.ContainsFunc(summary.RepoTags, inRepository) {
			candidates = append(candidates, summary)
		}
	}
	all := engine.Map(api, candidates, func(summary image.Summary) facts {
		f := facts{id: summary.ID, digests: summary.RepoDigests, size: summary.Size, parent: parents[summary.ID]}
		f.tags = slices.DeleteFunc(slices.Clone(summary.RepoTags), func(tag string) bool { return strings.HasPrefix(tag, "<none>") })
		// The tag in the project's own repository comes first, as the image's title.
		if i := slices.IndexFunc(f.tags, inRepository); i > 0 {
			f.tags[0], f.tags[i] = f.tags[i], f.tags[0]
		}
		if summary.Labels[labelProject] == project.Name {
			f.unreadable = f.readOrigin(ctx, api, project, summary.Labels)
		}
		return f
	})
	return slices.DeleteFunc(all, func(f facts) bool {
		derived := f.stamp == nil && f.unreadable == nil && !slices.ContainsFunc(f.tags, inRepository)
		return derived || errdefs.IsNotFound(f.unreadable)
	})
}

func (f *facts) readOrigin(ctx context.Context, api client.APIClient, project Project, labels map[string]string) error {
	history, err := engine.ImageHistory(ctx, api, f.id)
	if err != nil {
		return fmt.Errorf("reading its history: %w", err)
	}
	if f.stamp = readStamp(project.Name, history, labels); f.stamp == nil {
		return nil
	}
	if orderOf(f.stamp.Version, project.Version) != orderUnknown {
		return nil
	}
	details, err := engine.InspectImage(ctx, api, f.id)
	if err != nil {
		return fmt.Errorf("inspecting it: %w", err)
	}
	f.lastTagged = details.Metadata.LastTagTime
	return nil
}

// findUsers goes by ID, since a tag may have moved or be one of several.
func findUsers(all []facts, containers []container.Summary, without map[string]bool) {
	byID := map[string][]string{}
	mounted := map[string][]string{}
	for _, c := range containers {
		if without[c.ID] {
			continue
		}
		byID[c.ImageID] = append(byID[c.ImageID], engine.Name(c))
		for _, m := range c.Mounts {
			if m.Type == mount.TypeImage {
				mounted[m.Name] = append(mounted[m.Name], engine.Name(c))
			}
		}
	}
	for i, f := range all {
		all[i].users = byID[f.id]
		for source, users := range mounted {
			if f.answersTo(source) {
				all[i].users = append(all[i].users, users...)
			}
		}
	}
}

// answersTo reports whether an image mount's source may mean this image. The engine
// records the source as it was typed, so a tag that the image once had counts too.
func (f facts) answersTo(source string) bool {
	if f.stamp != nil {
		f.tags = slices.Concat(f.tags, f.stamp.Tags)
	}
	return f.isCalled(source)
}

// isCalled reports whether a reference or an ID means this image now.
func (f facts) isCalled(source string) bool {
	if _, digest, ok := strings.Cut(source, "@"); ok {
		if source = digest; slices.ContainsFunc(f.digests, func(known string) bool { return strings.HasSuffix(known, "@"+digest) }) {
			return true
		}
	}
	if id := strings.TrimPrefix(source, "sha256:"); id != "" && strings.HasPrefix(f.id, "sha256:"+id) {
		return true
	}
	if _, tag := SplitReference(source); tag == "" {
		source += ":latest"
	}
	return slices.Contains(f.tags, familiar(source))
}
