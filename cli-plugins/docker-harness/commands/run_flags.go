package commands

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/cli/cli/command/completion"
	"github.com/docker/cli/opts"
	"github.com/moby/moby/api/types/container"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/limits"
)

type runOptions struct {
	streams

	purpose       sandbox.Purpose
	image         string
	name          string
	entrypoint    *string
	user          string
	workdir       string
	network       string
	env           []string
	envFiles      []string
	volumes       []string
	caps          limits.Caps
	keep          bool
	keepOnFailure bool
	wait          bool
	build         bool
	remove        bool
	command       []string
}

func (o *runOptions) addFlags(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	addPurposeFlags(flags, &o.purpose)
	addCapFlags(flags, o.caps)
	flags.BoolVarP(&o.detach, "detach", "d", false, "Run in the background, print the ID, and leave the sandbox to prune")
	flags.BoolVarP(&o.interactive, "interactive", "i", false, "Keep stdin open")
	flags.BoolVarP(&o.tty, "tty", "t", false, "Allocate a terminal")
	flags.StringArrayVarP(&o.env, "env", "e", nil, "Set a variable, as NAME=VALUE, or pass one in, as NAME")
	flags.StringArrayVar(&o.envFiles, "env-file", nil, "Read variables from a file")
	flags.StringArrayVarP(&o.volumes, "volume", "v", nil, "Mount a volume or a directory, as in docker run")
	flags.StringVarP(&o.workdir, "workdir", "w", "", "Working directory inside the sandbox")
	flags.StringVarP(&o.user, "user", "u", "", `User to run as: NAME, UID[:GID], or "host" for yourself (default: sandboxes.user)`)
	flags.StringVar(&o.name, "name", "", "Name of the sandbox")
	flags.Var(optionalFlag(&o.entrypoint, "string", oneLine), "entrypoint", "Override the image's entrypoint")
	flags.StringVar(&o.network, "network", "", "Network to join")
	flags.Var(valueFlag(&o.image, "string", nonEmpty), "image", "One of the project's images, or any reference (default: sandboxes.image)")
	flags.BoolVar(&o.build, "build", false, "Build the image first if it is missing or stale")
	flags.BoolVar(&o.keep, "keep", false, "Keep the sandbox when its command ends")
	flags.BoolVar(&o.keepOnFailure, "keep-on-failure", false, "Keep the sandbox if its command fails")
	flags.BoolVar(&o.wait, "wait", false, "Wait until the engine has memory for the sandbox")
	flags.BoolVar(&o.remove, "rm", false, "Accepted as in docker run: an attached sandbox is removed at its end anyway, unless it is kept")
	_ = cmd.RegisterFlagCompletionFunc("image", a.completeImages)
	_ = cmd.RegisterFlagCompletionFunc("env", completion.EnvVarNames())
	_ = cmd.RegisterFlagCompletionFunc("env-file", completion.FileNames())
}

func (o *runOptions) keeping() *sandbox.Keeping {
	switch {
	case o.keep:
		return &sandbox.Keeping{Reason: "run --keep"}
	case o.keepOnFailure:
		return &sandbox.Keeping{Reason: "run --keep-on-failure", IfFailed: true}
	}
	return nil
}

// container turns the flags into the container's settings and bind mounts. It needs no engine.
func (o *runOptions) container(cfg *config.Config, resolve func(path string) string) (container.Config, []string, error) {
	c := o.config()
	c.Cmd, c.User, c.WorkingDir = o.command, cmp.Or(o.user, cfg.Sandboxes.User), o.workdir
	if o.entrypoint != nil {
		c.Entrypoint = []string{*o.entrypoint}
	}
	var files []string
	for _, file := range o.envFiles {
		files = append(files, resolve(file))
	}
	var err error
	if c.Env, err = variables(cfg.Sandboxes.EnvFor(o.purpose.Role), files, o.env); err != nil {
		return c, nil, err
	}
	var binds []string
	for _, volume := range o.volumes {
		source, rest, isBind := strings.Cut(volume, ":")
		switch {
		case !isBind:
			if c.Volumes == nil {
				c.Volumes = map[string]struct{}{}
			}
			c.Volumes[volume] = struct{}{}
		case strings.HasPrefix(source, "."):
			binds = append(binds, resolve(source)+":"+rest)
		default:
			binds = append(binds, volume)
		}
	}
	return c, binds, nil
}

// variables passes in the allowed names that are set here, and then what the flags name.
func variables(allowed, files, flags []string) ([]string, error) {
	fromFiles, err := opts.ReadKVEnvStrings(files, nil)
	if err != nil {
		return nil, fmt.Errorf("--env-file: %w", err)
	}
	values := map[string]string{}
	for _, variable := range slices.Concat(allowed, fromFiles, flags) {
		if err := assign(values, variable); err != nil {
			return nil, fmt.Errorf("--env: %w", err)
		}
	}
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		variables = append(variables, name+"="+values[name])
	}
	return variables, nil
}
