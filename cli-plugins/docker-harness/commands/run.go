package commands

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"al.essio.dev/pkg/shellescape"
	"github.com/docker/cli/cli"
	"github.com/moby/moby/client"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/internal/launch"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/limits"
)

func newRunCommand(a *app) *cobra.Command {
	options := runOptions{caps: limits.Caps{}}
	cmd := &cobra.Command{
		Use:   "run [OPTIONS] [--] [COMMAND...]",
		Short: "Run a command in a new sandbox",
		Long: "Run a command in a new sandbox, with the project's image, labels and caps.\n\n" +
			"Attached, the sandbox is owned by this process, and removed at its end unless it is to be kept.\n" +
			"Detached, it is left to prune.",
		Example: `
			docker harness run -it -v .:/workspace
			docker harness run --role checks --keep-on-failure -- make test
			docker harness run -d --wait --run nightly-42 --ttl 8h`,
		Args:        cobra.ArbitraryArgs,
		Annotations: map[string]string{handlesSignals: "true"},
		RunE: func(cmd *cobra.Command, args []string) error {
			options.command = args
			return ownFailure(runRun(cmd.Context(), a, options))
		},
	}
	options.addFlags(a, cmd)
	return cmd
}

// runner is one use of the run command.
type runner struct {
	*app

	api     client.APIClient
	cfg     *config.Config
	host    engine.Host
	options runOptions
	// owns is set if this process is the sandbox's owner.
	owns bool
	// freshness is nil unless the image is the project's own and has not just been built.
	freshness *freshnessCheck
}

func runRun(ctx context.Context, a *app, options runOptions) error {
	cfg, api, err := a.open()
	if err != nil {
		return err
	}
	r := &runner{app: a, api: api, cfg: cfg, options: options, owns: !options.detach && options.purpose.Owner == ""}
	spec, err := r.prepare(ctx)
	defer r.freshness.stop()
	if err != nil {
		return interruptedOr(ctx, err)
	}
	admission := &launch.Admission{
		API: api, Host: r.host, Project: cfg.Project,
		ID: spec.Config.Labels[sandbox.LabelID], Need: min(usage.Need(spec.Caps[limits.Memory]), r.host.MemTotal),
	}
	if err := r.admit(ctx, admission); err != nil {
		return interruptedOr(ctx, err)
	}
	defer func() { r.warn(admission.Release(ctx)) }()

	launched, err := launch.Create(ctx, api, r.host, spec)
	if err != nil {
		return err
	}
	defer r.warnBeside(ctx)()
	a.notes(launched.Warnings)
	for _, denial := range launched.Denials {
		a.notef("Warning: in this sandbox, %s.", denial.Problem)
		a.notef("  To fix it, %s", denial.Fix)
	}
	if ctx.Err() != nil {
		r.warn(launched.Discard(ctx))
		return interruptedOr(ctx, nil)
	}
	if options.detach {
		return r.startDetached(context.WithoutCancel(ctx), launched)
	}
	exit := a.attach(ctx, api, launched.ID, options.streams)
	interrupted := ctx.Err() != nil
	ctx = context.WithoutCancel(ctx)
	// Its output has nowhere to go, as after "| head", so its command ends as it would in a pipeline.
	if errors.Is(exit, syscall.EPIPE) {
		_, err := engine.CallOn(engine.Slow(ctx), api.ContainerStop, launched.ID, client.ContainerStopOptions{})
		r.warn(err)
		exit, interrupted = cli.StatusError{StatusCode: exitBrokenPipe}, true
	}
	r.warn(r.finish(ctx, launched, exit, interrupted))
	return exit
}

// prepare checks all that can be checked before anything is made.
func (r *runner) prepare(ctx context.Context) (launch.Spec, error) {
	o := r.options
	spec := launch.Spec{Name: o.name, Network: o.network, Keep: o.keeping(), ByName: slices.Collect(maps.Keys(o.caps))}
	var err error
	if spec.Config, spec.Binds, err = o.container(r.cfg, r.path); err != nil {
		return spec, err
	}
	if err := r.In().CheckTty(spec.Config.AttachStdin, o.tty); err != nil {
		return spec, err
	}
	if err := r.checkHabits(ctx); err != nil {
		return spec, err
	}
	guarded := r.cfg.Network.Allow != nil && o.network != "none"
	if guarded && o.network != "" {
		return spec, fmt.Errorf("--network %s would lead around network.allow, which only harness.yaml widens; --network none is allowed", o.network)
	}
	o.purpose.Project, o.purpose.Workdir = r.cfg.Project, r.workdir()
	if r.owns {
		if o.purpose.Owner, err = owner.Token(os.Getpid()); err != nil {
			return spec, err
		}
	}
	spec.Config.Labels = o.purpose.Labels()
	reference, buildAs, err := r.cfg.SandboxImage(o.image)
	if errors.Is(err, images.ErrNoImages) {
		err = fmt.Errorf("%w; or name any image with --image", err)
	}
	if err != nil {
		return spec, err
	}
	spec.Config.Image = reference
	if o.build {
		if err := r.buildUnlessFresh(ctx, reference, buildAs); err != nil {
			return spec, err
		}
	} else if buildAs != "" {
		r.freshness = r.startFreshnessCheck(ctx, reference, buildAs)
	}

	var defaults limits.Defaults
	var group errgroup.Group
	once := engine.Snapshot(r.api)
	group.Go(func() (err error) { r.host, err = engine.ReadHost(ctx, once); return err })
	group.Go(func() (err error) { defaults, err = limits.ReadDefaults(ctx, once, r.cfg.LimitsProject()); return err })
	if buildAs != "" {
		group.Go(func() error { r.warn(images.RecordCheckout(ctx, r.api, r.cfg.ImageProject())); return nil })
	}
	if err := errors.Join(group.Wait(), defaults.Check(o.caps)); err != nil {
		return spec, err
	}
	r.notes(defaults.Notes)
	spec.Caps = defaults.Caps
	maps.Copy(spec.Caps, o.caps)
	image, err := r.ensureImage(ctx, r.api, reference, buildAs)
	spec.ImageID, spec.ImageUser, spec.Platform = image.ID, engine.ImageUser(image), defaultPlatformOf(image)
	if err == nil && guarded {
		spec.Gate, err = r.gate(ctx, r.cfg, r.api)
	}
	return spec, err
}

// checkHabits refuses what docker run would have done differently.
func (r *runner) checkHabits(ctx context.Context) error {
	o := r.options
	if o.remove && o.detach {
		return errors.New("--rm does not go with -d: a detached sandbox is left to prune, and --ttl says how long it is needed")
	}
	// No program has a colon in its name, but an argument to an entrypoint may.
	if o.image == "" && o.entrypoint == nil && len(o.command) > 0 && strings.Contains(o.command[0], ":") {
		if _, err := engine.InspectImage(ctx, r.api, o.command[0]); err == nil {
			return fmt.Errorf("run takes a command, but %s is an image. Try: docker harness run --image %s", o.command[0], shellescape.QuoteCommand(o.command))
		}
	}
	return nil
}

func (r *runner) admit(ctx context.Context, admission *launch.Admission) error {
	need := units.Memory(admission.Need)
	if r.options.wait {
		var once sync.Once
		return admission.Wait(ctx, func(room usage.Room) {
			once.Do(func() { r.notef("Waiting for %s of memory; %s", need, room) })
		})
	}
	if room, fits, err := admission.Check(ctx); err != nil {
		r.warn(fmt.Errorf("the engine's free memory is not known: %w", err))
	} else if !fits {
		r.notef("Warning: the engine lacks the memory for one more sandbox (%s); %s. --wait would wait for it.", need, room)
	}
	return nil
}

func (r *runner) startDetached(ctx context.Context, l *launch.Launched) error {
	if _, err := engine.CallOn(engine.Slow(ctx), r.api.ContainerStart, l.ID, client.ContainerStartOptions{}); err != nil {
		r.warn(l.Discard(ctx))
		return err
	}
	r.printf("%s", l.ID)
	if r.options.keep && l.Refresh(ctx) == nil {
		r.noteKept(l.Name, "run --keep")
	}
	return nil
}
