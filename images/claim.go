package images

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// longestBuild is when a build's claim expires. It matters if the build was killed on another machine,
// because we cannot check from here whether its process is alive.
const longestBuild = 6 * time.Hour

// claim writes a mark which says that this process is building the project's version, so that other builds
// and prunes on the engine do not remove it. The caller must call end when the build is over.
func (b *builder) claim(ctx context.Context) (end func(built bool) error, err error) {
	if b.remote() && b.options.Push {
		// The images never reach the engine.
		return func(bool) error { return nil }, nil
	}
	ctx = context.WithoutCancel(ctx)
	claim := marks.NewClaim(marks.Build, b.project.Name, longestBuild)
	claim.Fields[marks.Version] = b.project.Version
	claim, err = marks.Put(ctx, engine.Marks(b.api), claim, nil)
	if err != nil {
		return nil, err
	}
	return func(built bool) error { return b.endClaim(ctx, claim, built) }, nil
}

// endClaim removes the build's claim, and any marks of other builds that have expired.
//
// If the engine is shared, another build could remove the new images before anyone has run them,
// so the claim is replaced with a reservation of the version.
func (b *builder) endClaim(ctx context.Context, claim marks.Mark, built bool) error {
	store := engine.Marks(b.api)
	all, err := readVersionMarks(ctx, b.api, b.project.Name)
	if err != nil {
		return errors.Join(err, store.RemoveMarks(ctx, claim))
	}
	var recordErr error
	if built {
		recordErr = b.project.recordCheckout(ctx, b.api, all)
	}
	others := b.otherBuilds(all, claim)
	unneeded := append(marks.Set{claim}, others.expired...)
	engineIsShared := b.options.Job != "" || others.overlapped
	if !built || !engineIsShared || b.options.HoldFor == 0 {
		return errors.Join(recordErr, store.RemoveMarks(ctx, unneeded...))
	}
	reservation := marks.Mark{Kind: marks.Reserve, Project: b.project.Name, Fields: map[marks.Field]string{
		marks.Version: b.project.Version,
		marks.For:     units.Duration(b.options.HoldFor),
		marks.Job:     b.options.Job,
	}}
	_, err = marks.Put(ctx, store, reservation, slices.Concat(unneeded, others.ofSameJob))
	return errors.Join(recordErr, err)
}

// otherBuilds is what the claims and reservations on the engine say about the project's other builds.
type otherBuilds struct {
	// expired are the marks that no longer counted when this build started.
	expired marks.Set
	// ofSameJob are the reservations from earlier steps of this CI job.
	ofSameJob marks.Set
	// overlapped is set if another version was being built at the same time as this one.
	overlapped bool
}

// otherBuilds takes the project's marks, oldest first, and this build's own claim.
func (b *builder) otherBuilds(all marks.Set, claim marks.Mark) otherBuilds {
	// The claim's creation time serves as the engine's clock, which saves a slow request. If someone
	// has removed the claim, the oldest mark's time is used, which can only make fewer marks expire.
	own := max(slices.IndexFunc(all, func(m marks.Mark) bool { return m.ID == claim.ID }), 0)
	var others otherBuilds
	for i, m := range all {
		if m.Kind != marks.Build && m.Kind != marks.Reserve {
			continue
		}
		isSameJob := b.options.Job != "" && m.Fields[marks.Job] == b.options.Job
		switch {
		case m.Expired(all[own].Created) != "":
			others.expired = append(others.expired, m)
		case m.Kind == marks.Reserve && isSameJob && !m.Unknown:
			others.ofSameJob = append(others.ofSameJob, m)
		case m.Fields[marks.Version] != b.project.Version && (m.Kind == marks.Build || i > own):
			// That build is still running, or it ended after this one had started.
			others.overlapped = true
		}
	}
	return others
}

// readVersionMarks lists the project's marks that name a version of its images, oldest first.
func readVersionMarks(ctx context.Context, api client.APIClient, project string) (marks.Set, error) {
	index, err := marks.Read(ctx, engine.Marks(api), marks.Filter{Project: project, Having: marks.Version})
	return index.Project(), err
}

// claimedVersions maps each version that is claimed or reserved to the reason for keeping it.
func claimedVersions(versionMarks marks.Set, policy Policy, now time.Time) map[string]string {
	reasons := map[string]string{}
	for _, m := range versionMarks {
		version := m.Fields[marks.Version]
		switch {
		case m.Unknown:
			reasons[version] = "its version has a mark that this release cannot read"
		case m.Expired(now) != "":
		case m.Kind == marks.Build:
			reasons[version] = "a build of this version is under way"
		case m.Kind == marks.Create:
			reasons[version] = "a sandbox is about to be created from this version"
		case m.Kind == marks.Reserve && !policy.IncludeKept && now.Sub(m.Created) < policy.MinAge:
			reasons[version] = "a job that shares this engine built it " + units.Ago(m.Created, now) +
				", and may be about to run it"
		}
	}
	return reasons
}
