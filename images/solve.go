package images

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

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
func (b *builder) solve(ctx context.Context, t *target, export buildkit.ExportEntry) (*buildkit.SolveResponse, error) {
	mounts, err := b.mounts(ctx, t)
	if err != nil {
		return nil, err
	}
	options := buildkit.SolveOpt{
		Exports:     []buildkit.ExportEntry{export},
		LocalMounts: mounts,
		// The key lets BuildKit fetch only what changed in the context.
		SharedKey:    digestOf(t.Context, t.Dockerfile),
		Session:      append([]session.Attachable{b.inputs[t].secrets}, b.options.Session...),
		CacheImports: b.cacheImports(t),
		CacheExports: b.cacheExports(t),
		// The client writes the caches into this map, which it does not make.
		FrontendAttrs: map[string]string{},
	}
	// The export still reads the siblings' files, so their sessions end only with the whole solve.
	ctx, closeSessions := context.WithCancel(ctx)
	defer closeSessions()
	sessions := ctx
	return b.run(ctx, t, options, func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		result, err := b.describe(sessions, c, t, b.frontendOptions(t, b.options.NoCache))
		if err == nil && b.options.Push {
			err = checkRequires(ctx, t, result)
		}
		return result, err
	})
}

// mounts are the files that BuildKit reads for an image.
func (b *builder) mounts(ctx context.Context, t *target) (map[string]fsutil.FS, error) {
	replacements, err := b.replacements(ctx, t)
	in := b.inputs[t]
	return map[string]fsutil.FS{"context": in.context, "dockerfile": in.dockerfileDir(t.Dockerfile, t.file.Replace(replacements))}, err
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

// describe returns an image, stamped, as a result that BuildKit has yet to compute.
func (b *builder) describe(ctx context.Context, c gateway.Client, t *target, options map[string]string) (*gateway.Result, error) {
	request := gateway.SolveRequest{Frontend: "dockerfile.v0", FrontendOpt: options, FrontendInputs: map[string]*pb.Definition{}}
	// These name the caches to import.
	maps.Copy(request.FrontendOpt, c.BuildOpts().Opts)
	for _, sibling := range t.siblings {
		if b.remote() {
			if err := b.addSibling(ctx, c, sibling, &request); err != nil {
				return nil, err
			}
		}
	}
	result, err := c.Solve(ctx, request)
	if err != nil {
		return nil, err
	}
	mark := stamp{Project: b.project.Name, Name: t.Name, Version: b.project.Version, Tags: t.tags, Recipe: t.recipe}
	for key, config := range result.Metadata {
		if strings.HasPrefix(key, exptypes.ExporterImageConfigKey) {
			if result.Metadata[key], err = mark.apply(config); err != nil {
				return nil, err
			}
		}
	}
	return result, nil
}

// addSibling stands in for the image store that a remote builder lacks. The sibling has just
// been built there, so describing it again finds all of it in the cache.
func (b *builder) addSibling(ctx context.Context, c gateway.Client, sibling *target, request *gateway.SolveRequest) error {
	files, err := b.serveFiles(ctx, sibling)
	if err != nil {
		return err
	}
	options := b.frontendOptions(sibling, false)
	options["local-sessionid:context"], options["local-sessionid:dockerfile"] = files, files
	result, err := b.describe(ctx, c, sibling, options)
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

func (b *builder) frontendOptions(t *target, noCache bool) map[string]string {
	options := map[string]string{"filename": filepath.Base(t.Dockerfile), "target": t.Target, "label:" + labelProject: b.project.Name}
	for key, value := range b.options.Labels {
		options["label:"+key] = value
	}
	for _, args := range []map[string]string{b.options.ProxyArgs, t.Args} {
		for name, value := range args {
			options["build-arg:"+name] = value
		}
	}
	if len(b.options.Platforms) > 0 {
		options["platform"] = strings.Join(b.options.Platforms, ",")
	}
	if noCache {
		options["no-cache"] = ""
	}
	if b.options.Pull && !b.pinsBases(t) {
		options["image-resolve-mode"] = "pull"
	}
	return options
}
