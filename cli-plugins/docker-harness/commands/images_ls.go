package commands

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

type imageRow struct {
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

var imagesTable = output.Table[imageRow]{
	Header: []string{"NAME", "REPOSITORY", "TAG", "IMAGE ID", "SIZE", "VERDICT", "REASON"},
	Cells: func(r imageRow, o output.Options) []string {
		reason := r.Reason
		if strings.HasPrefix(r.Stale, notKnown) {
			reason += "; its freshness is " + r.Stale
		} else if r.Stale != "" {
			reason += ", but stale: " + r.Stale
		}
		return []string{r.Name, r.Repository, r.Tag, o.ID(r.ID), units.Disk(r.SizeBytes), string(r.Verdict), reason}
	},
	Key: func(r imageRow, o output.Options) string { return o.ID(r.ID) },
}

const notKnown = "not known: "

func whyStale(c images.Comparison, err error) string {
	switch {
	case err != nil:
		return notKnown + text.Joined(err)
	case c.Freshness == images.UpToDate:
		return ""
	case c.Freshness.Stale():
		return c.String()
	}
	return notKnown + c.String()
}

type imagesListOptions struct {
	format output.Options
	filter filter[imageRow]
	minAge *time.Duration
}

func newImagesListCommand(a *app) *cobra.Command {
	var options imagesListOptions
	cmd := &cobra.Command{
		Use:     "ls [OPTIONS]",
		Aliases: []string{"list"},
		Short:   "List the project's images, and whether each is still needed",
		Example: `
			docker harness images ls
			docker harness images ls --filter verdict=superseded --format json`,
		RunE: func(cmd *cobra.Command, _ []string) error { return runImagesList(cmd.Context(), a, options) },
	}
	addListFlags[imageRow](cmd, &options.format)
	addMinAgeFlag(cmd, &options.minAge)
	options.filter = addFilterFlag(cmd, map[string]filterKey[imageRow]{
		"name":    matches(func(r imageRow) string { return r.Name }),
		"verdict": oneOf(func(r imageRow) images.Verdict { return r.Verdict }, images.Current, images.InUse, images.Kept, images.Superseded, images.Dangling),
	})
	return cmd
}

func runImagesList(ctx context.Context, a *app, options imagesListOptions) error {
	cfg, api, err := a.openEngine()
	if err != nil {
		return err
	}
	api = engine.Snapshot(api)
	listed, err := images.List(ctx, api, cfg.ImageProject(), images.Policy{MinAge: orElse(options.minAge, cfg.Sandboxes.MinAge)})
	if err != nil {
		return cannotStart(err)
	}
	var rows []imageRow
	stale := engine.Map(api, listed, func(image images.Image) string {
		if image.Verdict != images.Current || options.format.Quiet {
			return ""
		}
		return whyStale(images.Check(ctx, api, cfg.ImageProject(), image.Name))
	})
	for i, image := range listed {
		tags := image.Tags
		if len(tags) == 0 {
			tags = []string{""}
		}
		for _, ref := range tags {
			repository, tag := images.SplitReference(ref)
			rows = append(rows, imageRow{
				ID: image.ID, Name: image.Name, Repository: cmp.Or(repository, "<none>"), Tag: cmp.Or(tag, "<none>"),
				Verdict: image.Verdict, Reason: image.Reason, SizeBytes: image.SizeBytes, Stale: stale[i],
			})
		}
	}
	if len(rows) == 0 && options.format.ForPeople() && a.Out().IsTerminal() {
		defer a.notef("Project %s has built no image yet: docker harness images build", cfg.Project)
	}
	return imagesTable.Print(a.Out(), options.format, options.filter.apply(rows))
}
