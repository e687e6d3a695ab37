package images

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Image is an image on the engine, with its verdict.
type Image struct {
	ID string
	// Name is its name in the project.
	Name      string
	Tags      []string
	Verdict   Verdict
	Reason    string
	SizeBytes int64
	// Unreadable is set if it is kept because something that its verdict depends on could not be read.
	Unreadable bool
	// NamedElsewhere is set if it is kept because another checkout or a Dockerfile names it.
	NamedElsewhere bool
	// Renamed is set if it may be removed only because of Policy.IncludeRenamed.
	Renamed bool
}

// Title returns the name to show for the image: its first tag, or else its short ID.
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
	all := readFacts(ctx, api, project, listed)
	var now time.Time
	// A current image always stays, and after most builds there is no other. The remaining requests are then skipped.
	if slices.ContainsFunc(all, func(f facts) bool { return !project.isCurrent(f) }) {
		now, err = addUses(ctx, api, project, policy, all)
		if err != nil {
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

// readFacts reads the facts of the images that the project built, or that are in one of its repositories.
func readFacts(ctx context.Context, api client.APIClient, project Project, listed []image.Summary) []facts {
	var repositories []string
	for _, spec := range project.Images {
		repositories = append(repositories, familiar(spec.Repository))
	}
	inRepository := func(tag string) bool {
		// The prefix is checked first because parsing is slow, and an engine may have thousands of tags.
		return slices.ContainsFunc(repositories, func(repository string) bool {
			return strings.HasPrefix(tag, repository) && repositoryOf(tag) == repository
		})
	}
	isNoTag := func(tag string) bool { return strings.HasPrefix(tag, "<none>") }
	parents := map[string]bool{}
	var candidates []image.Summary
	for _, summary := range listed {
		parents[summary.ParentID] = true
		if summary.Labels[labelProject] == project.Name || slices.ContainsFunc(summary.RepoTags, inRepository) {
			candidates = append(candidates, summary)
		}
	}
	all := engine.Map(api, candidates, func(summary image.Summary) facts {
		f := facts{id: summary.ID, digests: summary.RepoDigests, size: summary.Size, isParent: parents[summary.ID]}
		f.tags = slices.DeleteFunc(slices.Clone(summary.RepoTags), isNoTag)
		// The tag in the project's own repository comes first, so that it is the image's title.
		if i := slices.IndexFunc(f.tags, inRepository); i > 0 {
			f.tags[0], f.tags[i] = f.tags[i], f.tags[0]
		}
		if summary.Labels[labelProject] == project.Name {
			f.readErr = f.readOrigin(ctx, api, project, summary.Labels)
		}
		return f
	})
	return slices.DeleteFunc(all, func(f facts) bool {
		onlyInheritsLabel := f.stamp == nil && f.readErr == nil && !slices.ContainsFunc(f.tags, inRepository)
		return onlyInheritsLabel || errdefs.IsNotFound(f.readErr)
	})
}

// readOrigin reads the image's stamp, and when it was last tagged if its verdict depends on that.
func (f *facts) readOrigin(ctx context.Context, api client.APIClient, project Project, labels map[string]string) error {
	history, err := engine.ImageHistory(ctx, api, f.id)
	if err != nil {
		return fmt.Errorf("reading its history: %w", err)
	}
	f.stamp = readStamp(project.Name, history, labels)
	if f.stamp == nil || orderOf(f.stamp.Version, project.Version) != orderUnknown {
		return nil
	}
	details, err := engine.InspectImage(ctx, api, f.id)
	if err != nil {
		return fmt.Errorf("inspecting it: %w", err)
	}
	f.lastTagged = details.Metadata.LastTagTime
	return nil
}
