package images

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// longestBuild ends the claim of a build that was killed on a host where its process cannot be checked.
const longestBuild = 6 * time.Hour

// claim protects the project's version from the prunes of other builds on the engine, and returns what ends that.
//
// A job that shared the engine has yet to run its image when its build ends, so its claim then turns into a hold.
// It shared the engine if it is a CI job, or if a build of another version overlapped with it.
func (b *builder) claim(ctx context.Context) (end func(built bool) error, err error) {
	if b.remote() && b.options.Push {
		return func(bool) error { return nil }, nil
	}
	ctx = context.WithoutCancel(ctx)
	claim := marks.NewClaim(marks.Build, b.project.Name, longestBuild)
	claim.Fields[marks.Version] = b.project.Version
	if claim, err = marks.Put(ctx, engine.Marks(b.api), claim, nil); err != nil {
		return nil, err
	}
	return func(built bool) error {
		index, err := marks.Read(ctx, engine.Marks(b.api), marks.Filter{Project: b.project.Name, Having: marks.Version})
		if err != nil {
			return errors.Join(err, engine.Marks(b.api).RemoveMarks(ctx, claim))
		}
		all, spent, ownHolds := index.Project(), marks.Set{claim}, marks.Set{}
		var recordErr error
		if built {
			recordErr = b.project.recordCheckout(ctx, b.api, all)
		}
		own := max(slices.IndexFunc(all, func(m marks.Mark) bool { return m.ID == claim.ID }), 0)
		shared := b.options.Job != ""
		for i, m := range all {
			other := m.Fields[marks.Version] != b.project.Version
			switch {
			case m.Kind != marks.Build && m.Kind != marks.Reserve:
			case m.Expired(all[own].Created) != "":
				spent = append(spent, m)
			case m.Kind == marks.Build:
				shared = shared || other
			case b.options.Job != "" && m.Fields[marks.Job] == b.options.Job:
				ownHolds = append(ownHolds, m)
			default:
				shared = shared || other && i > own
			}
		}
		if !built || !shared || b.options.HoldFor == 0 {
			return errors.Join(recordErr, engine.Marks(b.api).RemoveMarks(ctx, spent...))
		}
		_, err = marks.Put(ctx, engine.Marks(b.api), marks.Mark{Kind: marks.Reserve, Project: b.project.Name, Fields: map[marks.Field]string{
			marks.Version: b.project.Version, marks.For: units.Duration(b.options.HoldFor), marks.Job: b.options.Job,
		}}, slices.Concat(spent, ownHolds))
		return errors.Join(recordErr, err)
	}, nil
}

// claimedVersions says for each version that another job needs why it does.
func claimedVersions(claims marks.Set, policy Policy, now time.Time) map[string]string {
	claimed := map[string]string{}
	for _, m := range claims {
		switch version := m.Fields[marks.Version]; {
		case m.Unknown:
			claimed[version] = "its version has a mark that this release cannot read"
		case m.Expired(now) != "":
		case m.Kind == marks.Build:
			claimed[version] = "a build of this version is under way"
		case m.Kind == marks.Create:
			claimed[version] = "a sandbox is about to be created from this version"
		case m.Kind == marks.Reserve && !policy.IncludeKept && now.Sub(m.Created) < policy.MinAge:
			claimed[version] = "a job that shares this engine built it " + units.Ago(m.Created, now) + ", and may be about to run it"
		}
	}
	return claimed
}
