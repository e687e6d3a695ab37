package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/command/completion"
	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth/authprovider"
	"github.com/moby/buildkit/util/progress/progressui"
	"github.com/moby/moby/client"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/output"
	"github.com/docker-harness/docker-harness/internal/provenance"
	"github.com/docker-harness/docker-harness/prune"
)

var builtTable = output.Table[images.Built]{
	Header: []string{"NAME", "REFERENCE", "IMAGE ID", "DIGEST"},
	Cells: func(b images.Built, o output.Options) []string {
		return []string{b.Name, b.Reference, o.ID(b.ID), b.Digest}
	},
	Key: func(b images.Built, _ output.Options) string { return b.ID },
}

var progressModes = []string{"auto", "tty", "plain", "quiet", "rawjson"}

type buildOptions struct {
	images.BuildOptions

	format   output.Options
	progress progressui.DisplayMode
	noPrune  bool
	builder  engine.Builder
}

func newImagesBuildCommand(a *app) *cobra.Command {
	options := buildOptions{BuildOptions: images.BuildOptions{Args: map[string]string{}}}
	cmd := &cobra.Command{
		Use:   "build [OPTIONS] [NAME...]",
		Short: "Build the project's images, and remove those that they supersede",
		Example: `
			docker harness images build
			docker harness --image-version 1.2 images build agent --build-arg NODE=22
			docker harness images build --push --tag latest --builder tcp://buildkit:1234 --builder-tlscacert ca.pem`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: a.completeImages,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Names = args
			return runImagesBuild(cmd.Context(), a, options)
		},
	}
	addListFlags[images.Built](cmd, &options.format)
	options.addPipelineFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&options.Pull, "pull", false, "Look for newer versions of the base images")
	flags.BoolVar(&options.NoCache, "no-cache", false, "Do not use the build cache")
	flags.BoolVar(&options.noPrune, "no-prune", false, "Leave the images that the build supersedes")
	flags.Var(parsedFlag{kind: "list", set: func(s string) error { return assign(options.Args, s) }}, "build-arg", "Set a build argument, as NAME=VALUE, or as NAME to take it from the environment")
	flags.Var(valueFlag(&options.progress, "string", parseProgress), "progress", "Kind of progress output: "+strings.Join(progressModes, ", "))
	_ = cmd.RegisterFlagCompletionFunc("progress", completion.FromList(progressModes...))
	return cmd
}

func parseProgress(s string) (progressui.DisplayMode, error) {
	if !slices.Contains(progressModes, s) {
		return "", fmt.Errorf("%q is not one of %s", s, strings.Join(progressModes, ", "))
	}
	return progressui.DisplayMode(s), nil
}

func runImagesBuild(ctx context.Context, a *app, options buildOptions) error {
	cfg, api, err := a.open()
	if err != nil {
		return err
	}
	if options.format.Quiet && options.progress == progressui.DefaultMode {
		options.progress = progressui.QuietMode
	}
	if options.builder.Address != "" {
		builder := options.builder
		builder.CA, builder.Cert, builder.Key = a.path(builder.CA), a.path(builder.Cert), a.path(builder.Key)
		if options.Builder, err = builder.Connect(ctx); err != nil {
			return cannotStart(err)
		}
		defer options.Builder.Close()
		// What goes straight from a builder to a registry supersedes nothing on the engine, which need not even exist.
		options.noPrune = options.noPrune || options.Push
	}
	// Labels that change with each commit would give every local build a new image.
	if options.Push || options.Builder != nil || len(options.Tags) > 0 {
		options.Labels = provenance.Labels(ctx, cfg.Root, cfg.Version)
	}
	built, err := a.buildAndPrune(ctx, cfg, api, options)
	if len(built) > 0 {
		err = errors.Join(err, builtTable.Print(a.Out(), options.format, built))
	}
	return err
}

// buildAndPrune removes nothing unless every build succeeded.
func (a *app) buildAndPrune(ctx context.Context, cfg *config.Config, api client.APIClient, options buildOptions) ([]images.Built, error) {
	options.Job, options.HoldFor = provenance.Job(), cfg.Sandboxes.MinAge
	built, err := a.build(ctx, cfg.ImageProject(), api, options)
	if errors.Is(err, images.ErrNotStarted) {
		return nil, cannotStart(err)
	}
	if err != nil || options.noPrune {
		return built, err
	}
	policy := pruneOptionsOf(cfg)
	policy.SkipSandboxes = true
	for _, image := range built {
		policy.Images = append(policy.Images, image.Name)
	}
	plan, err := prune.NewPlan(ctx, api, policy)
	if err != nil {
		return built, fmt.Errorf("the build is done, but old images were not looked for: %w", err)
	}
	items := plan.Apply(ctx)
	for _, item := range items {
		if item.Action != prune.Keep || item.Unreadable {
			a.notef("%s %s: %s", item.Action, item.Name, item.Reason)
		}
	}
	if plan.Empty() {
		return built, nil
	}
	a.noteCache(items)
	a.notef("%s", prune.Summary(items))
	return built, failuresAmong(items)
}

// build shows BuildKit's own progress display while images are built.
func (a *app) build(ctx context.Context, project images.Project, api client.APIClient, options buildOptions) ([]images.Built, error) {
	if options.progress == progressui.DefaultMode {
		options.progress = progressui.DisplayMode(os.Getenv("BUILDKIT_PROGRESS"))
	}
	// The display draws only on the file itself, not on the CLI's wrapper of it.
	display, err := progressui.NewDisplay(os.Stderr, options.progress)
	if err != nil {
		return nil, badUsage("--progress: %w", err)
	}
	statuses, shown := make(chan *buildkit.SolveStatus), make(chan struct{})
	go func() {
		defer close(shown)
		// The display outlives an interruption, so that the build is never left blocked on it.
		_, _ = display.UpdateFrom(context.WithoutCancel(ctx), statuses)
	}()
	defer func() { close(statuses); <-shown }()

	options.Progress = statuses
	options.ProxyArgs = a.proxyVariables(api)
	options.RegistryAuth = func(ref string) (string, error) { return command.RetrieveAuthTokenFromImage(a.ConfigFile(), ref) }
	options.Session = []session.Attachable{authprovider.NewDockerAuthProvider(authprovider.DockerAuthProviderConfig{
		AuthConfigProvider: authprovider.LoadAuthConfig(a.ConfigFile()),
	})}
	return images.Build(ctx, api, project, options.BuildOptions)
}

// proxyVariables are those that the "proxies" of Docker's own configuration ask for.
func (a *app) proxyVariables(api client.APIClient) map[string]string {
	variables := map[string]string{}
	for name, value := range a.ConfigFile().ParseProxyConfig(api.DaemonHost(), nil) {
		variables[name] = *value
	}
	return variables
}
