package registry

import (
	"context"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// Image runs tools in a short-lived container that has no network and none of this machine's files.
type Image struct {
	API                client.APIClient
	Project, Reference string
	// User, Runtime and Env are those of a sandbox, since a tool's settings may be in the user's home or in a variable.
	User, Runtime string
	Env           []string
}

func (i Image) String() string { return "in the image " + i.Reference }

const (
	emptyDirectory = "/.harness-registry"
	// commandNotFound is the shell's exit code for a program that it cannot find.
	commandNotFound = "127"
)

var exitLine = lazy.Regexp(`(?m)^harness-exit-code (\d+)$`)

func (i Image) run(ctx context.Context, c command) (string, error) {
	// As the container's working directory it would be created first, and its mount would then be writable only by root.
	var script strings.Builder
	script.WriteString("cd " + emptyDirectory + " || exit\n")
	for name, content := range c.files {
		script.WriteString("printf %s " + shellescape.Quote(content) + " >" + name + " || exit\n")
	}
	script.WriteString(shellescape.QuoteCommand(c.args) + ` 2>&1; printf '\nharness-exit-code %s\n' $?`)

	output, err := helper.NewContainer(i.Project, "registry").Output(ctx, i.API,
		container.Config{
			Image: i.Reference, Entrypoint: []string{"sh", "-c", script.String()},
			User: i.User, WorkingDir: "/", Env: slices.Concat(i.Env, c.env),
		},
		container.HostConfig{Runtime: i.Runtime, Tmpfs: map[string]string{emptyDirectory: "mode=1777"}})
	if err != nil && strings.Contains(err.Error(), "executable file not found") {
		return "", failure.New(ErrNotInstalled, "the image has no shell")
	}
	if err != nil {
		return "", err
	}
	exit := exitLine().FindStringSubmatch(output)
	output = exitLine().ReplaceAllString(output, "")
	switch {
	case exit == nil:
		return "", failed("no answer", output)
	case exit[1] == commandNotFound:
		return "", failure.New(ErrNotInstalled, "it is not installed")
	case exit[1] != "0":
		return "", failed("exit status "+exit[1], output)
	}
	return output, nil
}
