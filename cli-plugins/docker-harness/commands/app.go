package commands

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/command"
	"github.com/moby/moby/client"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockercli"
	"github.com/docker-harness/docker-harness/internal/project"
)

// app is what every command shares: Docker's CLI, and the global flags.
type app struct {
	command.Cli

	// signals ends when this process gets a signal. A command's own context also ends when docker hangs up.
	signals context.Context
	global  project.Options
	// command is the one that is running, as in "limits set".
	command string
	// cluster is set once the command has connected to one.
	cluster backend.Cluster

	// initialize applies docker's own flags to Cli, before a command runs.
	initialize func(*cobra.Command, []string) error
	// connectTo returns a client for the engine of a Docker context.
	connectTo func(context string) (client.APIClient, error)
}

// connect returns a client for the engine that docker would use.
func (a *app) connect() (client.APIClient, error) {
	api, err := dockercli.ConnectCurrent(a.Cli)
	return api, cannotStart(err)
}

func (a *app) loadProject() (*project.Project, error) {
	p, err := project.Load(a.global)
	return p, cannotStart(err)
}

// open loads the project, and connects to the engine or the cluster that its sandboxes are on.
func (a *app) open() (*harness.Client, error) {
	p, b, err := a.openBackend()
	if err != nil {
		return nil, err
	}
	return a.clientOf(p, b), nil
}

func (a *app) openBackend() (*project.Project, backend.Backend, error) {
	p, err := a.loadProject()
	if err != nil {
		return nil, nil, err
	}
	if p.Cluster != nil {
		b, err := a.connectToCluster(*p.Cluster)
		return p, b, err
	}
	api, err := a.connect()
	return p, docker.New(api), err
}

// openEngine is open for the commands that need Docker's API, such as top and df.
func (a *app) openEngine() (*project.Project, client.APIClient, error) {
	p, api, err := a.openImages()
	return p, api, cmp.Or(a.requireEngine(p), err)
}

// openImages is for the commands about images, which are built on the engine wherever the sandboxes run.
func (a *app) openImages() (*project.Project, client.APIClient, error) {
	p, err := a.loadProject()
	if err != nil {
		return nil, nil, err
	}
	api, err := a.connect()
	return p, api, err
}

func (a *app) clientOn(p *project.Project, api client.APIClient) *harness.Client {
	return a.clientOf(p, docker.New(api))
}

func (a *app) clientOf(p *project.Project, b backend.Backend) *harness.Client {
	// BuildKit's display needs the real file to detect a terminal, and not the CLI's wrapper of it.
	return harness.New(p, b, harness.Options{Notify: a.printNotice, Progress: os.Stderr})
}

func (a *app) projectsOn(api client.APIClient) *harness.Projects {
	return harness.NewAll(docker.New(api), harness.Options{Notify: a.printNotice, Progress: os.Stderr})
}

// clientWithoutEngine can answer only from the project's settings. Connecting would cost a request to the engine.
func clientWithoutEngine(p *project.Project) *harness.Client {
	return harness.New(p, nil, harness.Options{})
}

// path makes a path from the command line absolute. With -C, it is relative to that directory.
func (a *app) path(typed string) string {
	if typed == "" || filepath.IsAbs(typed) {
		return typed
	}
	absolute, _ := filepath.Abs(filepath.Join(a.global.Dir, typed))
	return absolute
}

func (a *app) paths(typed []string) []string {
	paths := make([]string, len(typed))
	for i, path := range typed {
		paths[i] = a.path(path)
	}
	return paths
}
