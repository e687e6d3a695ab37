package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/command/completion"
	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth/authprovider"
	"github.com/moby/buildkit/util/progress/progressui"
	"github.com/moby/moby/client"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/build/buildflag"
	"github.com/docker-harness/docker-harness/internal/build/provenance"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/ui/output"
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

	format    output.Options
	progress  progressui.DisplayMode
	noPrune   bool
	platforms []platforms.Platform
	builder   engine.Builder
	// skippedCaches says which caches cannot be used here, and why.
	skippedCaches []string
}

func newImagesBuildCommand(a *app) *cobra.Command {
	options := buildOptions{BuildOptions: images.BuildOptions{Args: map[string]string{}, Contexts: map[string]string{}}}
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
	flags.Var(listFlag(&options.SSH, parseSSHFlag), "ssh", `An ssh agent or key for RUN --mount=type=ssh: "default", or ID=PATH`)
	flags.Var(parsedFlag{kind: "list", set: options.addContext}, "build-context", "Another build context, as NAME=DIRECTORY, NAME=URL or NAME=docker-image://IMAGE")
	flags.Var(valueFlag(&options.Network, "string", buildflag.Network), "network", "Network of RUN steps: default, host or none")
	flags.Var(listFlag(&options.ExtraHosts, parseHostsFlag), "add-host", "Add a line to /etc/hosts in RUN steps, as HOST:ADDRESS")
	flags.Var(valueFlag(&options.progress, "string", parseProgress), "progress", "Kind of progress output: "+strings.Join(progressModes, ", "))
	_ = cmd.RegisterFlagCompletionFunc("progress", completion.FromList(progressModes...))
	return cmd
}

// asTyped leaves a path alone while flags are read, because a -C that moves it may still follow.
func asTyped(path string) string { return path }

func parseSSHFlag(s string) ([]images.SSH, error) {
	id, paths, err := buildflag.SSH(s, asTyped)
	return []images.SSH{{ID: id, Paths: paths}}, err
}

func (o *buildOptions) addContext(s string) (err error) {
	name, source, _ := strings.Cut(s, "=")
	o.Contexts[name], err = buildflag.Context(name, source, asTyped)
	return err
}

func parseHostsFlag(s string) ([]string, error) {
	var entries []string
	for written := range strings.SplitSeq(s, ",") {
		entry, err := buildflag.ExtraHost(written)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (o *buildOptions) resolvePaths(resolve func(path string) string) {
	for name, source := range o.Contexts {
		o.Contexts[name], _ = buildflag.Context(name, source, resolve)
	}
	for _, agent := range o.SSH {
		for i, path := range agent.Paths {
			agent.Paths[i] = resolve(path)
		}
	}
	o.builder.CA, o.builder.Cert, o.builder.Key = resolve(o.builder.CA), resolve(o.builder.Cert), resolve(o.builder.Key)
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
	options.resolvePaths(a.path)
	a.notes(options.skippedCaches)
	if options.builder.Address != "" {
		if options.Builder, err = options.builder.Connect(ctx); err != nil {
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
	for _, hint := range images.Hints(cfg.ImageProject()) {
		a.notef("Hint: %s", hint)
	}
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
		if item.Action != prune.Keep {
			a.notef("%s %s: %s", item.Action, item.Name, item.Reason)
		} else if item.Unreadable || item.NamedElsewhere {
			a.notef("kept %s: %s", item.Name, item.Reason)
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
	if len(options.platforms) == 0 {
		var err error
		if options.platforms, err = defaultPlatforms(); err != nil {
			return nil, fmt.Errorf("%w: %w", images.ErrNotStarted, err)
		}
	}
	for _, platform := range options.platforms {
		options.Platforms = append(options.Platforms, platforms.Format(platform))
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
