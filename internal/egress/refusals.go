package egress

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/moby/sys/atomicwriter"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/refusal"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/units"
)

// Store is a directory that holds each sandbox's refusals so far, since a proxy's log rotates. An empty one holds nothing.
type Store string

// StoreBeside returns the store that goes with a history file.
func StoreBeside(historyFile string) Store {
	if historyFile == "" {
		return ""
	}
	return Store(filepath.Join(filepath.Dir(historyFile), "refusals"))
}

// record is written whole, with the counts and how far they go, so that no line counts twice however writers race.
type record struct {
	Format   int
	ReadTo   time.Time
	Refusals []refusal.Refusal
}

const recordFormat = 1

func (store Store) path(id string) string { return filepath.Join(string(store), id+".json") }

func (store Store) load(id string) record {
	var r record
	if content, err := os.ReadFile(store.path(id)); store == "" || err != nil || json.Unmarshal(content, &r) != nil || r.Format != recordFormat {
		return record{Format: recordFormat}
	}
	return r
}

// save is an economy: without it, what the proxy's log still holds is read again.
func (store Store) save(id string, r record) {
	if content, err := json.Marshal(r); store != "" && err == nil && os.MkdirAll(string(store), 0o700) == nil {
		_ = atomicwriter.WriteFile(store.path(id), content, 0o600)
	}
}

// Forget removes what is stored of a sandbox that is gone.
func (store Store) Forget(id string) {
	if store == "" || os.Remove(store.path(id)) != nil {
		return
	}
	// Nothing tells of the sandboxes that plain docker has removed, so their records go by age.
	entries, _ := os.ReadDir(string(store))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 90*units.Day {
			_ = os.Remove(filepath.Join(string(store), entry.Name()))
		}
	}
}

// Refusals returns what a sandbox was refused, most frequent first. On an error it returns what was stored.
// Nothing is stored of another project's.
func (s State) Refusals(ctx context.Context, box sandbox.Sandbox, store Store) ([]refusal.Refusal, error) {
	if box.Runtime == sandbox.OpenShell {
		return openShellRefusals(ctx, s.api, box)
	}
	if box.Project() != s.project {
		return RefusalsOf(ctx, s.api, box.Project(), box, "")
	}
	r := store.load(box.ID)
	n := s.networks[networkName(box.Labels)]
	proxy, served := s.proxyOf(n.Name)
	if !served {
		return refusal.NewTally(r.Refusals).List(box.Name), nil
	}
	// An earlier sandbox may have had the same addresses.
	since := r.ReadTo
	if since.IsZero() {
		since = n.Created
	}
	tally, readTo := refusal.NewTally(r.Refusals), since
	lines := refusal.Lines(func(line string) {
		request, ok := refusal.ParseSquid(line)
		if !ok || !request.At.After(since) || !n.Subnet.Contains(request.Client) {
			return
		}
		if request.At.After(readTo) {
			readTo = request.At
		}
		tally.Add(refusal.Refusal{
			Program: box.Mask(request.Program), Host: box.Mask(request.Host), Port: request.Port,
			Reason: proxy.Policy.whyRefused(request.Host, request.Port), Count: 1, LastAt: request.At,
		})
	})
	options := client.ContainerLogsOptions{Timestamps: true, Since: since.Format(time.RFC3339Nano)}
	err := engine.Logs(ctx, s.api, &container.InspectResponse{ID: proxy.ID, Config: &container.Config{}}, options, lines)
	if err = errors.Join(err, lines.Close()); err != nil {
		return refusal.NewTally(r.Refusals).List(box.Name), fmt.Errorf("reading the proxy's log: %w", err)
	}
	if r.Refusals = tally.List(box.Name); readTo.After(since) {
		r.ReadTo = readTo
		store.save(box.ID, r)
	}
	return r.Refusals, nil
}

// openShellRefusals reads the supervisor's log, which is a container of its own in some releases.
func openShellRefusals(ctx context.Context, api client.APIClient, box sandbox.Sandbox) ([]refusal.Refusal, error) {
	log := refusal.NewOpenShell()
	for _, part := range append([]sandbox.Sandbox{box}, box.Sidecars...) {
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
func RefusalsOf(ctx context.Context, api client.APIClient, project string, box sandbox.Sandbox, store Store) ([]refusal.Refusal, error) {
	if !Guarded(box) && box.Runtime != sandbox.OpenShell {
		return nil, nil
	}
	state, err := Read(ctx, api, project)
	if err != nil {
		return store.load(box.ID).Refusals, err
	}
	return state.Refusals(ctx, box, store)
}

// Suggest returns the rules that would allow what was refused. Whatever is not a host gives none.
func Suggest(refusals []refusal.Refusal) []string {
	var rules []string
	for _, r := range refusals {
		rule, err := ParseRule(r.Host)
		if err != nil || rule.Host != r.Host || strings.Contains(r.Host, "*") || r.Reason == reasonPrivate {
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
