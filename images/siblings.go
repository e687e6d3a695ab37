package images

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/filesync"
	"github.com/tonistiigi/fsutil"
	fstypes "github.com/tonistiigi/fsutil/types"
)

// addSibling passes a sibling's build steps to a request as a named context. A remote builder needs this because it has
// no image store in which to find the sibling. It has just built the sibling, so all the steps are in its cache.
func (b *builder) addSibling(
	ctx context.Context, c gateway.Client, sibling *target, request *gateway.SolveRequest,
) error {
	files, err := b.serveFiles(ctx, sibling)
	if err != nil {
		return err
	}
	options, err := b.frontendOptions(c, sibling, false)
	if err != nil {
		return err
	}
	for key, value := range c.BuildOpts().Opts {
		// The sibling uses the same caches, but attestations are made only for the image that is exported.
		if !strings.HasPrefix(key, "attest:") {
			options[key] = value
		}
	}
	options["local-sessionid:dockerfile"] = files
	for name := range b.inputs[sibling].directories {
		options["local-sessionid:"+name] = files
	}
	result, err := b.runFrontend(ctx, c, sibling, options)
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
		name := strings.TrimSuffix(sibling.reference, ":latest")
		if len(all) > 1 {
			name += "::" + v.platform
		}
		if err := addInput(ctx, request, name, v); err != nil {
			return err
		}
	}
	return nil
}

// addInput makes the frontend use an image's steps and configuration wherever the Dockerfile mentions name.
func addInput(ctx context.Context, request *gateway.SolveRequest, name string, v variant) (err error) {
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
	request.FrontendInputs[name] = definition.ToPB()
	request.FrontendOpt["context:"+name] = "input:" + name
	request.FrontendOpt["input-metadata:"+name] = string(metadata)
	return nil
}

// serveFiles offers a sibling's files to BuildKit until ctx ends. They need a session of their own,
// because the frontend asks for every image's context by the same name.
func (b *builder) serveFiles(ctx context.Context, t *target) (id string, err error) {
	mounts, err := b.mounts(ctx, t)
	if err != nil {
		return "", err
	}
	// BuildKit's client resets the owners too. With other owners, the files would not match the cache.
	resetOwner := func(_ string, stat *fstypes.Stat) fsutil.MapResult {
		stat.Uid, stat.Gid = 0, 0
		return fsutil.MapResultKeep
	}
	for name, dir := range mounts {
		mounts[name], err = fsutil.NewFilterFS(dir, &fsutil.FilterOpt{Map: resetOwner})
		if err != nil {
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
