package images

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	gateway "github.com/moby/buildkit/frontend/gateway/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// checkRequires reports the required programs that an image lacks. It looks at the files before they are exported and
// runs nothing, so it works for an image that has no shell or is for another platform.
func checkRequires(ctx context.Context, t *target, result *gateway.Result) error {
	all, err := variantsOf(result)
	if err != nil || len(t.Requires) == 0 {
		return err
	}
	for _, v := range all {
		var image ocispec.Image
		if err := json.Unmarshal(v.config, &image); err != nil {
			return err
		}
		if v.files != nil {
			// This runs the build's steps. One that fails must be reported as itself, and not as a missing program.
			if _, err := v.files.StatFile(ctx, gateway.StatRequest{Path: "/"}); err != nil {
				return err
			}
		}
		missing := slices.DeleteFunc(slices.Clone(t.Requires), func(program string) bool {
			return v.files != nil && hasExecutable(ctx, v.files, engine.Candidates(image.Config.Env, program))
		})
		if len(missing) > 0 {
			return fmt.Errorf("it lacks %s, which it requires, so it is not pushed", strings.Join(missing, ", "))
		}
	}
	return nil
}

func hasExecutable(ctx context.Context, files gateway.Reference, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		stat, err := files.StatFile(ctx, gateway.StatRequest{Path: path})
		return err == nil && fs.FileMode(stat.Mode).IsRegular() && stat.Mode&0o111 != 0
	})
}
