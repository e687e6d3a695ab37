// Package layers works out how much disk space a set of images takes, counting each layer once.
//
// The engine's own figures cannot be added up: an image's size includes the layers that it shares
// with other images, and before API 1.42 the engine does not report the shared size.
package layers

import (
	"regexp"
	"slices"

	"github.com/moby/moby/api/types/image"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"
)

// Ledger knows which images contain each layer. It is not safe for concurrent use.
type Ledger struct {
	// users is the number of images that contain each layer.
	users map[digest.Digest]int
	// counted has the layers whose size CountOnce has already returned.
	counted map[digest.Digest]bool
	images  map[string]stack
}

func newLedger() *Ledger {
	return &Ledger{users: map[digest.Digest]int{}, counted: map[digest.Digest]bool{}, images: map[string]stack{}}
}

func (l *Ledger) add(id string, s stack) {
	l.images[id] = s
	for _, layer := range s.chain {
		l.users[layer]++
	}
}

// Remove forgets an image, and returns how much space its removal frees: the size of the layers
// that no remaining image contains.
func (l *Ledger) Remove(id string) int64 {
	var freed int64
	s := l.images[id]
	delete(l.images, id)
	for i, layer := range s.chain {
		l.users[layer]--
		if l.users[layer] == 0 {
			freed += s.sizes[i]
		}
	}
	return freed
}

// CountOnce returns the size of an image's layers, without those that an earlier call has counted.
func (l *Ledger) CountOnce(id string) int64 {
	var size int64
	for i, layer := range l.images[id].chain {
		if !l.counted[layer] {
			l.counted[layer] = true
			size += l.images[id].sizes[i]
		}
	}
	return size
}

// stack is an image's layers from the top down. A layer is identified by its chain ID, which covers every layer
// below it too, because two images share a layer on disk only if they also share everything below it.
type stack struct {
	chain []digest.Digest
	sizes []int64
}

// makesNoLayer matches the history entry of an instruction that never makes a layer.
var makesNoLayer = regexp.MustCompile(`^(/bin/sh -c #\(nop\) +)?` +
	`(ARG|CMD|ENTRYPOINT|ENV|EXPOSE|HARNESS|HEALTHCHECK|LABEL|MAINTAINER|ONBUILD|SHELL|STOPSIGNAL|USER|VOLUME) `)

// newStack takes the size of each layer from the history. The engine does not say which entries made a layer,
// so every entry that may have made one is counted. A wrong guess gives a size to a lower layer, which more images
// share, so the space that a removal frees may be understated but is not overstated.
func newStack(diffIDs []string, history []image.HistoryResponseItem) stack {
	var s stack
	for _, id := range diffIDs {
		s.chain = append(s.chain, digest.Digest(id))
	}
	slices.Reverse(identity.ChainIDs(s.chain))
	s.sizes = make([]int64, len(s.chain))
	history = slices.DeleteFunc(slices.Clone(history), func(entry image.HistoryResponseItem) bool {
		return entry.Size == 0 && makesNoLayer.MatchString(entry.CreatedBy)
	})
	for i, entry := range history {
		if len(s.sizes) > 0 {
			s.sizes[min(i, len(s.sizes)-1)] += max(entry.Size, 0)
		}
	}
	return s
}
