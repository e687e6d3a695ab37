package commands

import (
	"errors"
	"fmt"
	"strings"

	"github.com/docker/cli/cli/command/completion"
	buildkit "github.com/moby/buildkit/client"
	_ "github.com/moby/buildkit/client/connhelper/dockercontainer" // It lets a builder's address begin with docker-container://.
	_ "github.com/moby/buildkit/client/connhelper/kubepod"         // It lets a builder's address begin with kube-pod://.
	buildctl "github.com/moby/buildkit/cmd/buildctl/build"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockercli"
	"github.com/docker-harness/docker-harness/internal/build/buildflag"
)

// addPublishFlags adds the flags for pushing, caches and remote builders, which are mostly used in CI.
func (o *buildOptions) addPublishFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&o.Push, "push", false, "Push each image, unless it lacks a program that is in its requires setting")
	flags.VarP(listFlag(&o.Tags, func(s string) ([]string, error) {
		s, err := nonEmpty(s)
		return []string{s}, err
	}), "tag", "t", "Add a tag to every image. If you name one image, this can be a full reference")
	flags.Var(listFlag(&o.platforms, dockercli.ParsePlatforms), "platform",
		"Platforms to build for, such as linux/amd64,linux/arm64 (default: $DOCKER_DEFAULT_PLATFORM)")
	flags.Var(listFlag(&o.CacheFrom, o.parseCacheFlag("--cache-from", buildctl.ParseImportCache)), "cache-from",
		"Import a build cache, as in docker buildx build")
	flags.Var(listFlag(&o.CacheTo, o.parseCacheFlag("--cache-to", buildctl.ParseExportCache)), "cache-to",
		"Export the build cache, as in docker buildx build")
	flags.Var(valueFlag(&o.SBOM, "string", buildflag.Attestation), "sbom",
		`Attach a list of the image's software: "true", or options such as generator=IMAGE`)
	flags.Var(valueFlag(&o.Provenance, "string", buildflag.Attestation), "provenance",
		`Attach a record of how the image was built: "true", or options such as mode=max`)
	flags.Var(valueFlag(&o.builder.Address, "address", parseBuilder), "builder",
		"Build on this BuildKit daemon: tcp://, unix://, docker-container:// or kube-pod://")
	flags.StringVar(&o.builder.CA, "builder-tlscacert", "", "CA certificate to verify a tcp:// builder with")
	flags.StringVar(&o.builder.Cert, "builder-tlscert", "", "Client certificate for a tcp:// builder")
	flags.StringVar(&o.builder.Key, "builder-tlskey", "", "Client key for a tcp:// builder")
	flags.StringVar(&o.builder.ServerName, "builder-tlsservername", "",
		"Server name in the builder's certificate (default: the host in --builder)")
	cmd.MarkFlagsRequiredTogether("builder-tlscert", "builder-tlskey")
	_ = cmd.RegisterFlagCompletionFunc("platform", completion.Platforms())
}

// cacheParser reads the values of --cache-from or --cache-to.
type cacheParser func(values []string) ([]buildkit.CacheOptionsEntry, error)

// parseCacheFlag adds buildx's short form, in which a bare reference is a cache in a registry.
func (o *buildOptions) parseCacheFlag(flag string, parse cacheParser) func(string) ([]buildkit.CacheOptionsEntry, error) {
	return func(s string) ([]buildkit.CacheOptionsEntry, error) {
		if _, err := nonEmpty(s); err != nil {
			return nil, err
		}
		if !strings.Contains(s, "=") {
			s = "type=registry,ref=" + s
		}
		if !strings.Contains(s, "type=") {
			return nil, errors.New("a cache must be an image reference, or have the form type=TYPE,KEY=VALUE")
		}
		caches, err := parse([]string{s})
		// This cache is skipped, so that the same command works both in GitHub Actions and on a laptop.
		if err != nil && strings.HasPrefix(err.Error(), "cache with type gha requires") {
			o.skippedCaches = append(o.skippedCaches,
				flag+" type=gha is skipped: it needs ACTIONS_RUNTIME_TOKEN, and ACTIONS_RESULTS_URL or ACTIONS_CACHE_URL")
			return nil, nil
		}
		return caches, err
	}
}

func parseBuilder(s string) (string, error) {
	if !strings.Contains(s, "://") {
		return "", fmt.Errorf("%q is not an address such as tcp://HOST:PORT. "+
			"The address of a buildx builder is docker-container://buildx_buildkit_NAME0", s)
	}
	return s, nil
}
