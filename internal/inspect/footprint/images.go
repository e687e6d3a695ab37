package footprint

import (
	"context"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/build/layers"
	"github.com/docker-harness/docker-harness/internal/inspect/storage"
)

// images counts a layer that several images share only once, for the image that is most needed.
func (r reader) images(ctx context.Context, project images.Project, policy images.Policy) []storage.Usage {
	var current, old tally
	listed, err := images.List(ctx, r.api, project, policy)
	var ids []string
	for _, image := range listed {
		ids = append(ids, image.ID)
	}
	ledger, ledgerErr := layers.Read(ctx, r.api, ids)
	if err != nil || ledgerErr != nil {
		listed, current.unreadable, old.unreadable = nil, 1, 1
	}
	mostNeededFirst := []images.Verdict{images.Current, images.InUse, images.Kept, images.Superseded, images.Dangling}
	for _, verdict := range mostNeededFirst {
		for _, image := range listed {
			switch {
			case image.Verdict != verdict:
			case verdict == images.Current:
				current.add(image.Title(), ledger.CountOnce(image.ID), false)
			default:
				old.add(image.Title(), ledger.CountOnce(image.ID), false)
				if verdict.Removable() {
					old.freeable += ledger.Remove(image.ID)
				}
			}
		}
	}
	return []storage.Usage{current.usage("current-images", ""), old.usage("old-images", pruneCommand)}
}

// buildCache leaves out the records that are also layers of an image, because those are counted there.
func (r reader) buildCache(ctx context.Context) []storage.Usage {
	var t tally
	cache, err := images.ReadCache(ctx, r.api)
	if err != nil {
		t.unreadable++
	}
	for _, record := range cache.Records {
		if !record.Shared {
			t.add(record.Description, record.Bytes, false)
		}
	}
	t.freeable = cache.FreeableBytes
	usage := t.usage("build-cache", pruneCommand+" --build-cache")
	usage.Cleanability = storage.Confirm
	return []storage.Usage{usage}
}
