// Package imagelist lists a project's images by tag, with their verdicts and whether they are stale.
package imagelist

import (
	"cmp"
	"context"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// notKnown begins Row.Stale if the image could not be compared with its inputs.
const notKnown = "not known: "

// Row is one tag of an image, or an image that has no tag.
type Row struct {
	ID         string
	Name       string
	Repository string
	Tag        string
	Verdict    images.Verdict
	Reason     string
	SizeBytes  int64
	// Stale says why a current image no longer matches its inputs, or why that is not known.
	Stale string `json:",omitempty"`
}

// Options tune a listing.
type Options struct {
	Policy images.Policy
	// SkipStaleCheck saves the time that it takes to read each image's build context.
	SkipStaleCheck bool
}

// Read lists the project's images.
func Read(ctx context.Context, api client.APIClient, project images.Project, options Options) ([]Row, error) {
	api = engine.Snapshot(api)
	listed, err := images.List(ctx, api, project, options.Policy)
	if err != nil {
		return nil, err
	}
	stale := engine.Map(api, listed, func(image images.Image) string {
		if image.Verdict != images.Current || options.SkipStaleCheck {
			return ""
		}
		return whyStale(images.Check(ctx, api, project, image.Name))
	})
	var rows []Row
	for i, image := range listed {
		references := image.Tags
		if len(references) == 0 {
			references = []string{""}
		}
		for _, reference := range references {
			repository, tag := images.SplitReference(reference)
			rows = append(rows, Row{
				ID: image.ID, Name: image.Name, Repository: cmp.Or(repository, "<none>"), Tag: cmp.Or(tag, "<none>"),
				Verdict: image.Verdict, Reason: image.Reason, SizeBytes: image.SizeBytes, Stale: stale[i],
			})
		}
	}
	return rows, nil
}

// Explain returns the reason for a row's verdict, followed by why the image is stale.
func Explain(r Row) string {
	switch {
	case r.Stale == "":
		return r.Reason
	case strings.HasPrefix(r.Stale, notKnown):
		return r.Reason + "; its freshness is " + r.Stale
	}
	return r.Reason + ", but stale: " + r.Stale
}

func whyStale(c images.Comparison, err error) string {
	switch {
	case err != nil:
		return notKnown + text.ErrorOnOneLine(err)
	case c.Freshness == images.UpToDate:
		return ""
	case c.Freshness.Stale():
		return c.String()
	}
	return notKnown + c.String()
}
