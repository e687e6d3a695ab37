package images

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
)

// pinsBases is true where --pull cannot be left to BuildKit, which would look for the sibling in a registry too.
func (b *builder) pinsBases(t *target) bool {
	return b.options.Pull && !b.remote() && len(t.siblings) > 0
}

// replacements says which images to write into the Dockerfile in place of those that it names.
func (b *builder) replacements(ctx context.Context, t *target) (map[string]string, error) {
	images := map[string]string{}
	for word, sibling := range t.siblings {
		images[word] = sibling.reference
	}
	others := slices.DeleteFunc(t.file.Images(), func(word string) bool {
		return t.siblings[word] != nil || t.hasContext(word) || strings.Contains(word, "@")
	})
	if !b.pinsBases(t) || len(others) == 0 {
		return images, nil
	}
	_, err := b.run(ctx, t, buildkit.SolveOpt{Session: b.options.Session, Internal: true}, func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		for _, image := range others {
			pinned, err := pinNewest(ctx, c, image)
			if err != nil {
				return nil, fmt.Errorf("pulling %s: %w", image, err)
			}
			images[image] = pinned
		}
		return gateway.NewResult(), nil
	})
	return images, err
}

func pinNewest(ctx context.Context, c gateway.Client, image string) (string, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return "", err
	}
	ref := reference.TagNameOnly(named).String()
	_, digest, _, err := c.ResolveImageConfig(ctx, ref, sourceresolver.Opt{
		LogName:  "[internal] load metadata for " + ref,
		ImageOpt: &sourceresolver.ResolveImageOpt{ResolveMode: "pull"},
	})
	// The classic store falls back on a local image, which has no digest.
	if err != nil || digest == "" {
		return image, err
	}
	return ref + "@" + digest.String(), nil
}
