// Package confine says what a sandbox can reach, and whether that leaves it confined.
package confine

import (
	"context"
	"slices"
	"sync"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
)

// Options are the settings of Verify.
type Options struct {
	// Project is the current project. Scripts are run only in its own sandboxes.
	Project string
	// Allow has the project's allowlists.
	Allow allowlist.ByRole
	// KeyNames are the variables in the project's network.keys.
	KeyNames []string
	// SettingsOnly skips the check of the sandbox's processes.
	SettingsOnly bool
	// MayExec, if it is set, is asked once for each sandbox. If it refuses, only the settings of that one are checked.
	MayExec func() bool
}

type verifier struct {
	Options

	api  client.APIClient
	host engine.Host
	// localPIDs finds containers' processes in this machine's /proc.
	localPIDs func() map[string][]string
}

// VerifyNamed reports on the sandboxes with these names. With no names, it reports on the project's running sandboxes.
func VerifyNamed(ctx context.Context, api client.APIClient, names []string, options Options) ([]Report, error) {
	survey, err := containers.Read(ctx, api, backend.Query{Project: options.Project, Names: names})
	if err != nil {
		return nil, err
	}
	chosen := survey.Sandboxes
	if len(names) == 0 {
		chosen = slices.DeleteFunc(chosen, func(s containers.Sandbox) bool { return !s.Running() })
	}
	return Verify(ctx, api, survey.Host, chosen, options), nil
}

// Verify reports on each sandbox.
func Verify(
	ctx context.Context, api client.APIClient, host engine.Host, sandboxes []containers.Sandbox, options Options,
) []Report {
	v := verifier{Options: options, api: engine.Snapshot(api), host: host, localPIDs: sync.OnceValue(scanProc)}
	return engine.Map(api, sandboxes, func(s containers.Sandbox) Report {
		v := v
		v.SettingsOnly = v.SettingsOnly || v.MayExec != nil && !v.MayExec()
		r := Report{ID: s.ID, Name: s.Name, SettingsOnly: v.SettingsOnly}
		if s.Details == nil {
			r.add("settings", Unknown, "%v", s.Unreadable)
			return r
		}
		v.network(ctx, &r, s)
		v.keys(ctx, &r, s)
		v.mounts(ctx, &r, s)
		v.privileges(ctx, &r, s)
		if !v.SettingsOnly && s.Running() {
			v.processes(ctx, &r, s)
		}
		return r
	})
}
