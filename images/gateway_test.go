package images

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	"github.com/moby/buildkit/frontend/dockerfile/dockerfile2llb"
	"github.com/moby/buildkit/frontend/dockerui"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	gatewaypb "github.com/moby/buildkit/frontend/gateway/pb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	fstypes "github.com/tonistiigi/fsutil/types"
)

// memoryGateway runs BuildKit's own Dockerfile frontend in memory. It makes the steps of a build, but never runs them.
type memoryGateway struct {
	gateway.Client

	dockerfile []byte
	options    map[string]string
	workers    []gateway.WorkerInfo
	// files are the modes of the files that the built image contains, by path.
	files map[string]fs.FileMode
}

func (g memoryGateway) BuildOpts() gateway.BuildOpts {
	return gateway.BuildOpts{
		SessionID: "session", Opts: g.options, Workers: g.workers,
		LLBCaps: pb.Caps.CapSet(pb.Caps.All()), Caps: gatewaypb.Caps.CapSet(gatewaypb.Caps.All()),
	}
}

func (memoryGateway) Inputs(context.Context) (map[string]llb.State, error) { return nil, nil }

// ResolveImageConfig finds every image. The digest depends on the reference alone.
func (memoryGateway) ResolveImageConfig(
	_ context.Context, ref string, _ sourceresolver.Opt,
) (string, digest.Digest, []byte, error) {
	resolved := digest.Digest(pinnedDigest(ref))
	if resolved == "" {
		resolved = digest.FromString(ref)
	}
	config := `{"os":"linux","architecture":"amd64","rootfs":{"type":"layers","diff_ids":["` + resolved + `"]}}`
	return ref, resolved, []byte(config), nil
}

func (g memoryGateway) Solve(ctx context.Context, request gateway.SolveRequest) (*gateway.Result, error) {
	result := gateway.NewResult()
	if request.Frontend == "" {
		// The frontend is looking for a .dockerignore.
		result.SetRef(memoryFiles{})
		return result, nil
	}
	g.options = request.FrontendOpt
	frontend, err := dockerui.NewClient(g)
	if err != nil {
		return nil, err
	}
	converted, err := dockerfile2llb.Dockerfile2LLB(ctx, g.dockerfile, dockerfile2llb.ConvertOpt{
		Config: frontend.Config, Client: frontend, MetaResolver: g,
	})
	if err != nil {
		return nil, err
	}
	config, configErr := json.Marshal(converted.Image)
	baseConfig, baseErr := json.Marshal(converted.BaseImage)
	result.SetRef(memoryFiles{state: converted.State, modes: g.files})
	result.AddMeta(exptypes.ExporterImageConfigKey, config)
	result.AddMeta(exptypes.ExporterImageBaseConfigKey, baseConfig)
	return result, errors.Join(configErr, baseErr)
}

type memoryFiles struct {
	gateway.Reference

	state llb.State
	modes map[string]fs.FileMode
}

func (f memoryFiles) ToState() (llb.State, error) { return f.state, nil }

func (memoryFiles) ReadFile(context.Context, gateway.ReadRequest) ([]byte, error) {
	return nil, fs.ErrNotExist
}

func (f memoryFiles) StatFile(_ context.Context, request gateway.StatRequest) (*fstypes.Stat, error) {
	mode, exists := f.modes[request.Path]
	if !exists && request.Path != "/" {
		return nil, fs.ErrNotExist
	}
	return &fstypes.Stat{Mode: uint32(mode)}, nil
}

// remoteBuilder is for tests in which it matters only that there is a builder outside the engine.
var remoteBuilder = &buildkit.Client{}
