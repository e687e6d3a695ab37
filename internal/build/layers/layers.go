// Package layers works out how much disk a set of images holds, counting each layer once.
//
// The engine's own figures will not do: an image's size includes what it shares, and before
// API 1.42 the shared size is unknown.
package layers

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Ledger knows which images hold each layer. It is not safe for concurrent use.
type Ledger struct {
	holders map[digest.Digest]int
	claimed map[digest.Digest]bool
	images  map[string]stack
}

// stack is an image's layers from the top down. Each is named with all that lies below it,
// since two images share a layer on disk only if they share what is under it.
type stack struct {
	chain []digest.Digest
	sizes []int64
}

// Read takes the layers of every image on the engine, and the sizes of those in the images with these IDs.
func Read(ctx context.Context, api client.APIClient, ids []string) (*Ledger, error) {
	listed, err := engine.Images(ctx, api)
	if err != nil {
		return nil, err
	}
	sized := map[string]bool{}
	for _, id := range ids {
		sized[id] = true
	}
	type reading struct {
		stack
		err error
	}
	ledger := &Ledger{holders: map[digest.Digest]int{}, claimed: map[digest.Digest]bool{}, images: map[string]stack{}}
	var failures []error
	for i, r := range engine.Map(api, listed, func(summary image.Summary) reading {
		s, err := readStack(ctx, api, summary.ID, sized[summary.ID])
		// An image that someone is removing fails in several ways before it is not found.
		if engine.IgnoreNotFound(err) != nil && engine.Sleep(ctx, 500*time.Millisecond) == nil {
			s, err = readStack(ctx, api, summary.ID, sized[summary.ID])
		}
		return reading{s, engine.IgnoreNotFound(err)}
	}) {
		failures = append(failures, r.err)
		ledger.add(listed[i].ID, r.stack)
	}
	if err := errors.Join(failures...); err != nil {
		return nil, fmt.Errorf("reading the images' layers: %w", err)
	}
	return ledger, nil
}

func (l *Ledger) add(id string, s stack) {
	l.images[id] = s
	for _, layer := range s.chain {
		l.holders[layer]++
	}
}

func readStack(ctx context.Context, api client.APIClient, id string, sized bool) (stack, error) {
	details, err := engine.InspectImage(ctx, api, id)
	if err != nil {
		return stack{}, err
	}
	var history []image.HistoryResponseItem
	if sized {
		if history, err = engine.ImageHistory(ctx, api, id); err != nil {
			return stack{}, err
		}
	}
	return newStack(details.RootFS.Layers, history), nil
}

// setting matches the history of an instruction that never makes a layer.
var setting = regexp.MustCompile(`^(/bin/sh -c #\(nop\) +)?(ARG|CMD|ENTRYPOINT|ENV|EXPOSE|HARNESS|HEALTHCHECK|LABEL|MAINTAINER|ONBUILD|SHELL|STOPSIGNAL|USER|VOLUME) `)

// newStack matches history to layers. The engine does not say which entries made a layer, so any that
// may have is counted as one. A wrong guess moves sizes down to layers more widely shared, and so understates.
func newStack(diffIDs []string, history []image.HistoryResponseItem) stack {
	var s stack
	for _, id := range diffIDs {
		s.chain = append(s.chain, digest.Digest(id))
	}
	slices.Reverse(identity.ChainIDs(s.chain))
	s.sizes = make([]int64, len(s.chain))
	history = slices.DeleteFunc(slices.Clone(history), func(entry image.HistoryResponseItem) bool {
		return entry.Size == 0 && setting.MatchString(entry.CreatedBy)
	})
	for i, entry := range history {
		if len(s.sizes) > 0 {
			s.sizes[min(i, len(s.sizes)-1)] += max(entry.Size, 0)
		}
	}
	return s
}

// Release forgets an image, and returns the size of the layers that only it still held.
func (l *Ledger) Release(id string) int64 {
	var freed int64
	s := l.images[id]
	delete(l.images, id)
	for i, layer := range s.chain {
		if l.holders[layer]--; l.holders[layer] == 0 {
			freed += s.sizes[i]
		}
	}
	return freed
}

// Claim returns the size of an image's layers that no earlier claim has taken.
func (l *Ledger) Claim(id string) int64 {
	var claimed int64
	for i, layer := range l.images[id].chain {
		if !l.claimed[layer] {
			l.claimed[layer] = true
			claimed += l.images[id].sizes[i]
		}
	}
	return claimed
}
