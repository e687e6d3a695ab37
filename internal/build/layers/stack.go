package layers

import (
	"slices"

	"github.com/moby/moby/api/types/image"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// stackedLayer is what an image says about one of its layers.
type stackedLayer struct {
	// chainID covers every layer below it too, because two images share a layer on disk only if they also share those.
	chainID digest.Digest
	// size is the unpacked size. packedSize is zero if it is not known.
	size, packedSize int64
	packedDigest     digest.Digest
	// step is the entry of the image's history that made it.
	step image.HistoryResponseItem
}

// makesNoLayer matches the history entry of an instruction that never makes a layer.
var makesNoLayer = lazy.Regexp(`^(/bin/sh -c #\(nop\) +)?` +
	`(ARG|CMD|ENTRYPOINT|ENV|EXPOSE|HARNESS|HEALTHCHECK|LABEL|MAINTAINER|ONBUILD|SHELL|STOPSIGNAL|USER|VOLUME) `)

// newStack returns an image's layers from the top down, with their sizes from the history.
// The engine does not say which entries made a layer, so every entry that may have made one is counted. A wrong guess
// gives a size to a lower layer, which more images share, so the space that a removal frees is not overstated.
func newStack(diffIDs []string, history []image.HistoryResponseItem) []stackedLayer {
	chain := make([]digest.Digest, len(diffIDs))
	for i, id := range diffIDs {
		chain[i] = digest.Digest(id)
	}
	var stack []stackedLayer
	for _, id := range slices.Backward(identity.ChainIDs(chain)) {
		stack = append(stack, stackedLayer{chainID: id})
	}
	if len(stack) == 0 {
		return nil
	}
	history = slices.DeleteFunc(slices.Clone(history), func(entry image.HistoryResponseItem) bool {
		return entry.Size == 0 && makesNoLayer().MatchString(entry.CreatedBy)
	})
	for i, entry := range history {
		layer := &stack[min(i, len(stack)-1)]
		if layer.size += max(entry.Size, 0); i < len(stack) {
			layer.step = entry
		}
	}
	return stack
}
