package egress

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Reading is what a sandbox was refused, most frequent first. With an error, it is what was stored before.
type Reading struct {
	Refusals []refusal.Refusal
	Err      error
}

// Refusals gives a reading for each sandbox, from one pass over each proxy's log. Nothing is stored of another project's.
func (s State) Refusals(ctx context.Context, sandboxes []containers.Sandbox, store refusal.Store) []Reading {
	readings := make([]Reading, len(sandboxes))
	var jobs []func()
	served := map[string][]*account{}
	for i, box := range sandboxes {
		r := &readings[i]
		switch {
		case box.Manager == sandbox.OpenShell:
			jobs = append(jobs, func() { r.Refusals, r.Err = openShellRefusals(ctx, s.api, box) })
		case box.Project() != s.project:
			jobs = append(jobs, func() { r.Refusals, r.Err = RefusalsOf(ctx, s.api, box.Project(), box, "") })
		default:
			stored, n := store.Load(box.ID), s.networks[containers.NetworkName(box.Labels)]
			tally := refusal.NewTally(stored.Refusals)
			r.Refusals = tally.List(box.Name)
			if stored.ReadTo.IsZero() {
				// An earlier sandbox may have had the same addresses.
				stored.ReadTo = n.Created
			}
			if proxy, ok := s.proxyOf(n.Name); ok {
				served[proxy.ID] = append(served[proxy.ID], &account{box: box, subnet: n.Subnet, since: stored.ReadTo, tally: tally, reading: r})
			}
		}
	}
	for _, proxy := range s.Proxies {
		if accounts := served[proxy.ID]; len(accounts) > 0 {
			jobs = append(jobs, func() { s.collect(ctx, proxy, accounts, store) })
		}
	}
	engine.Map(s.api, jobs, func(job func()) struct{} { job(); return struct{}{} })
	return readings
}

// account is one sandbox's share of a proxy's log.
type account struct {
	box    containers.Sandbox
	subnet netip.Prefix
	// since is how far the log had been counted, and last the time of the newest refusal after that.
	since, last time.Time
	tally       refusal.Tally
	reading     *Reading
}

func (s State) collect(ctx context.Context, proxy Proxy, accounts []*account, store refusal.Store) {
	since, bySubnet := accounts[0].since, map[netip.Prefix]*account{}
	for _, a := range accounts {
		if bySubnet[a.subnet] = a; a.since.Before(since) {
			since = a.since
		}
	}
	lines := refusal.Lines(func(line string) {
		request, ok := refusal.ParseSquid(line)
		a := bySubnet[netip.PrefixFrom(request.Client, subnetBits).Masked()]
		if !ok || a == nil || !request.At.After(a.since) {
			return
		}
		if request.At.After(a.last) {
			a.last = request.At
		}
		a.tally.Add(refusal.Refusal{
			Program: a.box.Mask(request.Program), Host: a.box.Mask(request.Host), Port: request.Port,
			Reason: proxy.Policy.WhyRefused(request.Host, request.Port), Count: 1, LastAt: request.At,
		})
	})
	options := client.ContainerLogsOptions{Timestamps: true, Since: since.Format(time.RFC3339Nano)}
	err := engine.Logs(ctx, s.api, &container.InspectResponse{ID: proxy.ID, Config: &container.Config{}}, options, lines)
	err = errors.Join(err, lines.Close())
	for _, a := range accounts {
		if err != nil {
			a.reading.Err = fmt.Errorf("reading the proxy's log: %w", err)
		} else if !a.last.IsZero() {
			a.reading.Refusals = a.tally.List(a.box.Name)
			store.Save(a.box.ID, refusal.Record{ReadTo: a.last, Refusals: a.reading.Refusals})
		}
	}
}

// openShellRefusals reads the supervisor's log, which is a container of its own in some releases.
func openShellRefusals(ctx context.Context, api client.APIClient, box containers.Sandbox) ([]refusal.Refusal, error) {
	log := refusal.NewOpenShell()
	for _, part := range append([]containers.Sandbox{box}, box.Sidecars...) {
		details, err := engine.Inspect(ctx, api, part.ID)
		if err == nil {
			lines := refusal.Lines(log.Add)
			err = errors.Join(engine.Logs(engine.Slow(ctx), api, details, client.ContainerLogsOptions{}, lines), lines.Close())
		}
		if engine.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading its log: %w", err)
		}
	}
	return log.List(box.Name), nil
}

// RefusalsOf is Refusals for one sandbox. It asks nothing of the engine for one that cannot have any.
func RefusalsOf(ctx context.Context, api client.APIClient, project string, box containers.Sandbox, store refusal.Store) ([]refusal.Refusal, error) {
	if !box.HasAllowlist && box.Manager != sandbox.OpenShell {
		return nil, nil
	}
	state, err := Read(ctx, api, project)
	if err != nil {
		return store.Load(box.ID).Refusals, err
	}
	reading := state.Refusals(ctx, []containers.Sandbox{box}, store)[0]
	return reading.Refusals, reading.Err
}

// Suggest returns the rules that would allow what was refused. Whatever is not a host gives none.
func Suggest(refusals []refusal.Refusal) []string {
	var rules []string
	for _, r := range refusals {
		rule, err := allowlist.ParseRule(r.Host)
		if err != nil || rule.Host != r.Host || strings.Contains(r.Host, "*") || r.Reason == allowlist.ReasonPrivate {
			continue
		}
		if r.Port != 80 && r.Port != 443 {
			rule.Port = uint16(r.Port)
		}
		if !slices.Contains(rules, rule.String()) {
			rules = append(rules, rule.String())
		}
	}
	return rules
}
