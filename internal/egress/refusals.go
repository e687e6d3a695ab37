package egress

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/egress/squid"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Reading holds a sandbox's refused requests, most frequent first.
// If Err is set, it holds only the refusals that were stored earlier.
type Reading struct {
	Refusals []refusal.Refusal
	Err      error
}

// Refusals returns a reading for each sandbox. It reads each proxy's log only once.
// It stores the counts for this project's sandboxes, but never for another project's.
func (s State) Refusals(ctx context.Context, sandboxes []containers.Sandbox, store refusal.Store) []Reading {
	readings := make([]Reading, len(sandboxes))
	var jobs []func()
	countersByProxy := map[string][]*counter{}
	for i, box := range sandboxes {
		r := &readings[i]
		switch {
		case box.Manager == sandbox.OpenShell:
			jobs = append(jobs, func() { r.Refusals, r.Err = openShellRefusals(ctx, s.api, box) })
		case box.Project() != s.project:
			jobs = append(jobs, func() { r.Refusals, r.Err = RefusalsOf(ctx, s.api, box.Project(), box, "") })
		default:
			stored, n := store.Load(box.ID), s.NetworkOf(box.Labels)
			tally := refusal.NewTally(stored.Refusals)
			r.Refusals = tally.List(box.Name)
			if stored.ReadTo.IsZero() {
				// Older lines are skipped, because an earlier sandbox may have had the same subnet.
				stored.ReadTo = n.Created
			}
			if proxy, ok := s.proxyOf(n.Name); ok {
				c := &counter{box: box, subnet: n.Subnet, since: stored.ReadTo, tally: tally, reading: r}
				countersByProxy[proxy.ID] = append(countersByProxy[proxy.ID], c)
			}
		}
	}
	for _, proxy := range s.Proxies {
		if counters := countersByProxy[proxy.ID]; len(counters) > 0 {
			jobs = append(jobs, func() { s.countRefusals(ctx, proxy, counters, store) })
		}
	}
	engine.Map(s.api, jobs, func(job func()) struct{} {
		job()
		return struct{}{}
	})
	return readings
}

// counter counts one sandbox's refusals in a proxy's log.
type counter struct {
	box    containers.Sandbox
	subnet netip.Prefix
	// since is the time up to which the log was counted before.
	since time.Time
	// newest is the time of the latest refusal after that, or zero if there is none.
	newest  time.Time
	tally   refusal.Tally
	reading *Reading
}

// countRefusals reads a proxy's log, fills in each counter's reading, and stores the new counts.
func (s State) countRefusals(ctx context.Context, proxy Proxy, counters []*counter, store refusal.Store) {
	since, bySubnet := counters[0].since, map[netip.Prefix]*counter{}
	for _, c := range counters {
		bySubnet[c.subnet] = c
		if c.since.Before(since) {
			since = c.since
		}
	}
	lines := refusal.Lines(func(line string) {
		request, ok := refusal.ParseSquid(line)
		c := bySubnet[netip.PrefixFrom(request.Client, subnetBits).Masked()]
		if c == nil {
			c = bySubnet[netip.PrefixFrom(request.Client, subnetBitsWithServices).Masked()]
		}
		if !ok || c == nil || !request.At.After(c.since) {
			return
		}
		if request.At.After(c.newest) {
			c.newest = request.At
		}
		refused := refusal.Refusal{
			Program: c.box.Mask(request.Program), Host: c.box.Mask(request.Host), Port: request.Port,
			Reason: reasonFor(request, proxy), Count: 1, LastAt: request.At,
		}
		if refused.Reason == allowlist.ReasonPrivate {
			refused.ListedAddresses = strings.Join(PrivateAddresses(proxy.Allow), " ")
		}
		c.tally.Add(refused)
	})
	options := client.ContainerLogsOptions{Timestamps: true, Since: since.Format(time.RFC3339Nano)}
	err := engine.Logs(ctx, s.api, &container.InspectResponse{ID: proxy.ID, Config: &container.Config{}}, options, lines)
	err = errors.Join(err, lines.Close())
	for _, c := range counters {
		if err != nil {
			c.reading.Err = fmt.Errorf("reading the proxy's log: %w", err)
		} else if !c.newest.IsZero() {
			c.reading.Refusals = c.tally.List(c.box.Name)
			store.Save(c.box.ID, refusal.Record{ReadTo: c.newest, Refusals: c.reading.Refusals})
		}
	}
}

// openShellRefusals reads the log of OpenShell's supervisor. Some releases run the supervisor in a sidecar container.
func openShellRefusals(ctx context.Context, api client.APIClient, box containers.Sandbox) ([]refusal.Refusal, error) {
	log := refusal.NewOpenShell()
	for _, part := range append([]containers.Sandbox{box}, box.Sidecars...) {
		details, err := engine.Inspect(ctx, api, part.ID)
		if err == nil {
			lines := refusal.Lines(log.Add)
			err = engine.Logs(engine.Slow(ctx), api, details, client.ContainerLogsOptions{}, lines)
			err = errors.Join(err, lines.Close())
		}
		if engine.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading its log: %w", err)
		}
	}
	return log.List(box.Name), nil
}

// RefusalsOf is Refusals for one sandbox. It sends no request if the sandbox cannot have any refusals.
func RefusalsOf(
	ctx context.Context, api client.APIClient, project string, box containers.Sandbox, store refusal.Store,
) ([]refusal.Refusal, error) {
	if !box.HasProxy() && box.Manager != sandbox.OpenShell {
		return nil, nil
	}
	state, err := Read(ctx, api, project)
	if err != nil {
		return store.Load(box.ID).Refusals, err
	}
	reading := state.Refusals(ctx, []containers.Sandbox{box}, store)[0]
	return reading.Refusals, reading.Err
}

func reasonFor(request refusal.Request, proxy Proxy) string {
	switch {
	case request.Failure == "":
		return proxy.Allow.WhyRefused(request.Host, request.Port)
	case request.Host == squid.HostMachine && request.Failure == refusal.NoConnection:
		return refusal.FailurePrefix + "nothing listens there on an address that containers can reach; 127.0.0.1 is not one"
	case proxy.Upstream.Host != "" && (request.Failure == refusal.NoConnection || request.Failure == refusal.NoAddress):
		return refusal.FailurePrefix + "the proxy could not connect to it, or to the upstream proxy " + proxy.Upstream.String()
	}
	return refusal.FailurePrefix + request.Failure
}
