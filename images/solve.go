package images

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/platforms"
	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/filesync"
	"github.com/moby/buildkit/solver/pb"
	"github.com/tonistiigi/fsutil"
	fstypes "github.com/tonistiigi/fsutil/types"
)

const product = "docker-harness"

// solve runs the Dockerfile frontend through the gateway, which lets it stamp and check the result before the export.
func (b *builder) solve(ctx context.Context, t *target, export buildkit.ExportEntry, noCache bool) (*buildkit.SolveResponse, error) {
	mounts, err := b.mounts(ctx, t)
	if err != nil {
		return nil, err
	}
	options := buildkit.SolveOpt{
		Exports:     []buildkit.ExportEntry{export},
		LocalMounts: mounts,
		// The key lets BuildKit fetch only what changed in the context.
		SharedKey:    digestOf(t.Context, t.Dockerfile),
		Session:      slices.Concat(b.inputs[t].services, b.options.Session),
		CacheImports: b.cacheImports(t),
		CacheExports: b.cacheExports(t),
		// The client writes the caches into this map too.
		FrontendAttrs: b.options.attestations(),
		OCIStores:     map[string]content.Store{},
	}
	// On a remote builder, an image's build includes the steps of its siblings.
	for _, each := range t.withSiblings() {
		maps.Copy(options.OCIStores, b.inputs[each].named.layouts)
		options.AllowedEntitlements = append(options.AllowedEntitlements, each.entitlements()...)
	}
	// The export still reads the siblings' files, so their sessions end only with the whole solve.
	ctx, closeSessions := context.WithCancel(ctx)
	defer closeSessions()
	sessions := ctx
	return b.run(ctx, t, options, func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		frontend, err := b.frontendOptions(c, t, noCache)
		if err != nil {
			return nil, err
		}
		// These name the caches to import and the attestations to make.
		maps.Copy(frontend, c.BuildOpts().Opts)
		result, err := b.describe(sessions, c, t, frontend)
		if err != nil {
			return nil, err
		}
		if t.sources, err = b.readSources(ctx, t, result, c.BuildOpts().SessionID); err != nil {
			return nil, err
		}
		if err = b.stamp(t, result); err == nil && b.options.Push {
			err = checkRequires(ctx, t, result)
		}
		return result, err
	})
}

// mounts are the files that BuildKit reads for an image.
func (b *builder) mounts(ctx context.Context, t *target) (map[string]fsutil.FS, error) {
	replacements, err := b.replacements(ctx, t)
	in := b.inputs[t]
	mounts := maps.Clone(in.directories)
	mounts["dockerfile"] = in.dockerfileDir(t.Dockerfile, t.file.Replace(replacements))
	return mounts, err
}

// serveFiles offers an image's files until ctx ends, in a session of their own: the frontend takes a context under only one name.
func (b *builder) serveFiles(ctx context.Context, t *target) (id string, err error) {
	mounts, err := b.mounts(ctx, t)
	if err != nil {
		return "", err
	}
	for name, dir := range mounts {
		// As BuildKit's client does, or the cache would not know the files again.
		if mounts[name], err = fsutil.NewFilterFS(dir, &fsutil.FilterOpt{Map: func(_ string, stat *fstypes.Stat) fsutil.MapResult {
			stat.Uid, stat.Gid = 0, 0
			return fsutil.MapResultKeep
		}}); err != nil {
			return "", err
		}
	}
	files, err := session.NewSession(ctx, digestOf(t.Context, t.Dockerfile))
	if err != nil {
		return "", err
	}
	files.Allow(filesync.NewFSSyncProvider(filesync.StaticDirSource(mounts), nil))
	go func() { _ = files.Run(ctx, b.buildkit.Dialer()) }()
	return files.ID(), nil
}

// describe returns an image as a result that BuildKit has yet to compute.
func (b *builder) describe(ctx context.Context, c gateway.Client, t *target, options map[string]string) (*gateway.Result, error) {
	request := gateway.SolveRequest{Frontend: "dockerfile.v0", FrontendOpt: options, FrontendInputs: map[string]*pb.Definition{}}
	for _, sibling := range t.siblings {
		if b.remote() {
			if err := b.addSibling(ctx, c, sibling, &request); err != nil {
				return nil, err
			}
		}
	}
	return c.Solve(ctx, request)
}

// stamp marks each platform's image in a result as the project's.
func (b *builder) stamp(t *target, result *gateway.Result) (err error) {
	mark := stamp{Project: b.project.Name, Name: t.Name, Version: b.project.Version, Tags: t.tags, Recipe: t.recipe, Sources: t.sources}
	for key, config := range result.Metadata {
		if platform, isConfig := strings.CutPrefix(key, exptypes.ExporterImageConfigKey); isConfig {
			if result.Metadata[key], err = mark.apply(config, result.Metadata[exptypes.ExporterImageBaseConfigKey+platform]); err != nil {
				return err
			}
		}
	}
	return nil
}

// addSibling stands in for the image store that a remote builder lacks. The sibling has just
// been built there, so describing it again finds all of it in the cache.
func (b *builder) addSibling(ctx context.Context, c gateway.Client, sibling *target, request *gateway.SolveRequest) error {
	files, err := b.serveFiles(ctx, sibling)
	if err != nil {
		return err
	}
	options, err := b.frontendOptions(c, sibling, false)
	if err != nil {
		return err
	}
	for key, value := range c.BuildOpts().Opts {
		// The caches serve the sibling too, but the attestations are about the image that is exported.
		if !strings.HasPrefix(key, "attest:") {
			options[key] = value
		}
	}
	options["local-sessionid:dockerfile"] = files
	for name := range b.inputs[sibling].directories {
		options["local-sessionid:"+name] = files
	}
	result, err := b.describe(ctx, c, sibling, options)
	if err == nil {
		err = b.stamp(sibling, result)
	}
	if err != nil {
		return err
	}
	all, err := variantsOf(result)
	if err != nil {
		return err
	}
	for _, v := range all {
		state := llb.Scratch()
		if v.files != nil {
			if state, err = v.files.ToState(); err != nil {
				return err
			}
		}
		definition, err := state.Marshal(ctx)
		if err != nil {
			return err
		}
		metadata, err := json.Marshal(map[string][]byte{exptypes.ExporterImageConfigKey: v.config})
		if err != nil {
			return err
		}
		name := strings.TrimSuffix(sibling.reference, ":latest")
		if len(all) > 1 {
			name += "::" + v.platform
		}
		request.FrontendInputs[name] = definition.ToPB()
		request.FrontendOpt["context:"+name], request.FrontendOpt["input-metadata:"+name] = "input:"+name, string(metadata)
	}
	return nil
}

// variant is an image for one platform.
type variant struct {
	platform string
	// files is nil for an image that has none.
	files  gateway.Reference
	config []byte
}

func variantsOf(result *gateway.Result) ([]variant, error) {
	if len(result.Refs) == 0 {
		return []variant{{files: result.Ref, config: result.Metadata[exptypes.ExporterImageConfigKey]}}, nil
	}
	listed, err := exptypes.ParsePlatforms(result.Metadata)
	if err != nil {
		return nil, fmt.Errorf("reading the image's platforms: %w", err)
	}
	var all []variant
	for _, p := range listed.Platforms {
		all = append(all, variant{platforms.Format(p.Platform), result.Refs[p.ID], exptypes.ParseKey(result.Metadata, exptypes.ExporterImageConfigKey, &p)})
	}
	return all, nil
}
