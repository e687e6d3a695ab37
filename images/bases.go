package images

import (
	"context"
	"fmt"
	"slices"

	"github.com/distribution/reference"
	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
)

// pinsBases reports whether we have to carry out --pull ourselves, by pinning each base image to its newest digest.
// BuildKit's own --pull would look for the siblings in a registry too.
func (b *builder) pinsBases(t *target) bool {
	return b.options.Pull && !b.remote() && len(t.siblings) > 0
}

// replacements maps images that the Dockerfile mentions to the references that are written in their place.
func (b *builder) replacements(ctx context.Context, t *target) (map[string]string, error) {
	images := map[string]string{}
	for image, sibling := range t.siblings {
		images[image] = sibling.reference
	}
	others := slices.DeleteFunc(t.file.Images(), func(image string) bool {
		return t.siblings[image] != nil || t.hasContext(image) || pinnedDigest(image) != ""
	})
	if !b.pinsBases(t) || len(others) == 0 {
		return images, nil
	}
	options := buildkit.SolveOpt{Session: b.options.Session, Internal: true}
	_, err := b.callBuildKit(ctx, t, options, func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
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
	// If no registry has the image, the classic store uses a local one, which has no digest.
	if err != nil || digest == "" {
		return image, err
	}
	return ref + "@" + digest.String(), nil
}
