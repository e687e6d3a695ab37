package images

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"
	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session"
	"github.com/tonistiigi/fsutil"
)

const product = "docker-harness"

// solve runs the Dockerfile frontend through the gateway, which lets it stamp the result before the export.
func (b *builder) solve(ctx context.Context, t *target) error {
	replacements, err := b.replacements(ctx, t)
	if err != nil {
		return err
	}
	in := b.inputs[t]
	options := buildkit.SolveOpt{
		Exports: []buildkit.ExportEntry{{Type: "moby", Attrs: map[string]string{"name": t.reference}}},
		LocalMounts: map[string]fsutil.FS{
			"context":    in.context,
			"dockerfile": in.dockerfileDir(t.Dockerfile, t.file.Replace(replacements)),
		},
		// The key lets BuildKit fetch only what changed in the context.
		SharedKey: digestOf(t.Context, t.Dockerfile),
		Session:   append([]session.Attachable{in.secrets}, b.options.Session...),
	}
	mark := stamp{Project: b.project.Name, Name: t.Name, Version: b.project.Version, Tags: []string{t.reference}, Recipe: t.recipe}
	return b.run(ctx, t, options, func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		result, err := c.Solve(ctx, gateway.SolveRequest{Frontend: "dockerfile.v0", FrontendOpt: b.frontendOptions(t)})
		if err != nil {
			return nil, err
		}
		result.Metadata[exptypes.ExporterImageConfigKey], err = mark.apply(result.Metadata[exptypes.ExporterImageConfigKey])
		return result, err
	})
}

func (b *builder) frontendOptions(t *target) map[string]string {
	options := map[string]string{
		"filename":              filepath.Base(t.Dockerfile),
		"target":                t.Target,
		"label:" + labelProject: b.project.Name,
	}
	for _, args := range []map[string]string{b.options.ProxyArgs, t.Args} {
		for name, value := range args {
			options["build-arg:"+name] = value
		}
	}
	if b.options.NoCache {
		options["no-cache"] = ""
	}
	if b.options.Pull && len(t.siblings) == 0 {
		options["image-resolve-mode"] = "pull"
	}
	return options
}

// replacements says which images to write into the Dockerfile in place of those that it names.
// A sibling exists only on the engine, so beside one, --pull pins each other image to its newest digest.
func (b *builder) replacements(ctx context.Context, t *target) (map[string]string, error) {
	images := map[string]string{}
	for word, sibling := range t.siblings {
		images[word] = sibling.reference
	}
	others := slices.DeleteFunc(t.file.Images(), func(word string) bool { return t.siblings[word] != nil || strings.Contains(word, "@") })
	if !b.options.Pull || len(t.siblings) == 0 || len(others) == 0 {
		return images, nil
	}
	err := b.run(ctx, t, buildkit.SolveOpt{Session: b.options.Session, Internal: true}, func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		pinned, err := pinNewest(ctx, c, others)
		maps.Copy(images, pinned)
		return gateway.NewResult(), err
	})
	return images, err
}

func pinNewest(ctx context.Context, c gateway.Client, images []string) (map[string]string, error) {
	pinned := map[string]string{}
	for _, image := range images {
		named, err := reference.ParseNormalizedNamed(image)
		if err != nil {
			return nil, fmt.Errorf("pulling %s: %w", image, err)
		}
		ref := reference.TagNameOnly(named).String()
		_, digest, _, err := c.ResolveImageConfig(ctx, ref, sourceresolver.Opt{
			LogName:  "[internal] load metadata for " + ref,
			ImageOpt: &sourceresolver.ResolveImageOpt{ResolveMode: "pull"},
		})
		if err != nil {
			return nil, fmt.Errorf("pulling %s: %w", image, err)
		}
		// The classic store falls back on a local image, which has no digest.
		if digest != "" {
			pinned[image] = ref + "@" + digest.String()
		}
	}
	return pinned, nil
}
