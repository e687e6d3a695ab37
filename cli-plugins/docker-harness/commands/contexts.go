package commands

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/docker/cli/cli/context/store"
	"github.com/moby/moby/client"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

// contexts are the Docker contexts that a command works on. None means the engine that docker would use.
type contexts []string

func (a *app) addContextsFlag(cmd *cobra.Command, names *contexts) {
	cmd.Flags().Var(listFlag((*[]string)(names), func(s string) ([]string, error) {
		list := strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == ' ' })
		if len(list) == 0 {
			return nil, errors.New("the value is empty")
		}
		return list, nil
	}), "contexts", "Use the engines of these Docker contexts, all at the same time")
	_ = cmd.RegisterFlagCompletionFunc("contexts", a.completeContexts)
}

func (a *app) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	names, _ := store.Names(a.ContextStore())
	return offer(names, nil)
}

// site is one engine of several, or the only one, whose context has no name here.
type site struct {
	context string
	// api is nil on a cluster.
	api     client.APIClient
	backend backend.Backend
	err     error
}

// sitesOf is sites for a command that also works on a cluster. Docker contexts that are named come before harness.yaml.
func (a *app) sitesOf(p *project.Project, names contexts) []*site {
	if len(names) > 0 && cmp.Or(a.global.Cluster, config.NoCluster) != config.NoCluster {
		return []*site{{err: errors.New("--contexts names Docker engines, so it cannot be used with --cluster")}}
	}
	if p == nil || p.Cluster == nil || len(names) > 0 {
		return a.sites(names)
	}
	b, err := a.connectToCluster(*p.Cluster)
	return []*site{{backend: b, err: err}}
}

func (a *app) sites(names contexts) []*site {
	if len(names) == 0 {
		api, err := a.connect()
		return []*site{{api: api, backend: docker.New(api), err: err}}
	}
	var sites []*site
	for i, name := range names {
		if slices.Index(names, name) == i {
			api, err := a.connectTo(name)
			sites = append(sites, &site{context: name, api: api, backend: docker.New(api), err: err})
		}
	}
	return sites
}

// ping keeps an engine that is down from delaying the results of the others for long.
func (s *site) ping(ctx context.Context) error {
	_, err := engine.Call(engine.Brief(ctx), s.api.Ping, client.PingOptions{NegotiateAPIVersion: true})
	return err
}

// onEach works on every engine at once, and records in each site why it could not. One that failed before is left out.
func onEach[T any](ctx context.Context, sites []*site, work func(int, *site) (T, error)) []T {
	results := make([]T, len(sites))
	var group sync.WaitGroup
	for i, s := range sites {
		group.Go(func() {
			if s.err == nil && s.context != "" {
				s.err = s.ping(ctx)
			}
			if s.err == nil {
				results[i], s.err = work(i, s)
			}
		})
	}
	group.Wait()
	return results
}

func noneAnswered(sites []*site) bool {
	return !slices.ContainsFunc(sites, func(s *site) bool { return s.err == nil })
}

// failuresOf is the command's error: it could not start if no engine answered, and it failed if some did not.
func failuresOf(sites []*site) error {
	var failures []error
	for _, s := range sites {
		if s.err != nil && s.context != "" {
			failures = append(failures, errors.New("context "+s.context+": "+text.ErrorOnOneLine(s.err)))
		} else {
			failures = append(failures, s.err)
		}
	}
	if len(sites) == 1 {
		return cannotStart(failures[0])
	}
	if noneAnswered(sites) {
		return cannotStart(errors.Join(failures...))
	}
	return errors.Join(failures...)
}

// inContext is the field that each row gains with --contexts.
type inContext struct {
	Context string `json:",omitempty"`
}

func (c inContext) contextName() string { return c.Context }

// withContexts adds a first column to a table if there are several engines.
func withContexts[T interface{ contextName() string }](table output.Table[T], names contexts) output.Table[T] {
	if len(names) > 0 {
		cells := table.Cells
		table.Header = append([]string{"CONTEXT"}, table.Header...)
		table.Cells = func(row T, o output.Options) []string {
			return append([]string{row.contextName()}, cells(row, o)...)
		}
	}
	return table
}
