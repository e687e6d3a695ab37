// Package docker is the back end for a Docker engine. Each sandbox is a container.
package docker

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
	"golang.org/x/sync/semaphore"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/companion"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/startup"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
)

// Backend is one Docker engine.
type Backend struct {
	marks.Store

	api client.APIClient
	// host is the last reading of the engine's information, which is slow to get and seldom changes.
	host atomic.Pointer[engine.Host]
	// emptyLayers has a layerOfSize as a key for each writable layer that was found to be empty.
	emptyLayers sync.Map
	readings    *semaphore.Weighted
}

var (
	_ backend.Backend         = (*Backend)(nil)
	_ backend.Allowlister     = (*Backend)(nil)
	_ backend.MemoryMeter     = (*Backend)(nil)
	_ backend.DiskMeter       = (*Backend)(nil)
	_ backend.FileCopier      = (*Backend)(nil)
	_ backend.ImageStore      = (*Backend)(nil)
	_ backend.CompanionRunner = (*Backend)(nil)
	_ backend.ProcessCounter  = (*Backend)(nil)
	_ backend.VolumeTracker   = (*Backend)(nil)
)

// New returns the back end for the engine that api talks to.
func New(api client.APIClient) *Backend {
	return &Backend{Store: engine.Marks(api), api: api, readings: semaphore.NewWeighted(maxReadings)}
}

// API returns the client of the engine behind a back end, for the features that only Docker has.
// For any other back end, the error names the feature and matches errors.ErrUnsupported.
func API(b backend.Backend, feature string) (client.APIClient, error) {
	if docker, ok := b.(*Backend); ok {
		return docker.api, nil
	}
	return nil, failure.New(errors.ErrUnsupported, "%s needs a Docker engine", feature)
}

// Concurrency implements backend.Backend.
func (b *Backend) Concurrency() int { return engine.Concurrency(b.api) }

// Host implements backend.Backend.
func (b *Backend) Host(ctx context.Context) (backend.Host, error) {
	host, err := engine.ReadHost(ctx, b.api)
	if err != nil {
		return backend.Host{}, err
	}
	return b.remember(host), nil
}

func (b *Backend) remember(host engine.Host) backend.Host {
	b.host.Store(&host)
	return host.Summary()
}

func (b *Backend) lastHost(ctx context.Context) (engine.Host, error) {
	if host := b.host.Load(); host != nil {
		return *host, nil
	}
	host, err := engine.ReadHost(ctx, b.api)
	if err == nil {
		b.remember(host)
	}
	return host, err
}

// List implements backend.Backend.
func (b *Backend) List(ctx context.Context, query backend.Query) (backend.Survey, error) {
	read, err := containers.Read(ctx, b.api, query)
	if err != nil {
		return backend.Survey{}, err
	}
	survey := backend.Survey{Host: b.remember(read.Host), Marks: read.Marks}
	survey.Sandboxes = make([]backend.Sandbox, len(read.Sandboxes))
	for i, s := range read.Sandboxes {
		survey.Sandboxes[i] = s.Sandbox
	}
	return survey, nil
}

// Find implements backend.Backend.
func (b *Backend) Find(ctx context.Context, project, name string) (backend.Sandbox, error) {
	if s, found := containers.FindQuickly(ctx, b.api, name); found {
		return s.Sandbox, nil
	}
	s, _, err := containers.Find(ctx, b.api, project, name)
	return s.Sandbox, err
}

// Inspect implements backend.Backend.
func (b *Backend) Inspect(ctx context.Context, s backend.Sandbox, options backend.InspectOptions) (backend.Sandbox, error) {
	// The watching comes first, because it takes a second in which the other facts could change.
	if options.Idle != nil && s.Quiet {
		host, err := b.lastHost(ctx)
		s.Quiet = err == nil && containers.StillQuiet(ctx, b.api, s, *options.Idle, host.Now())
	}
	inspected, err := containers.Inspect(ctx, b.api, s, options.Size)
	if err == nil && options.Setup {
		inspected.SetUp, err = startup.IsSetUp(ctx, b.api, s.ID)
	}
	if err != nil || !options.LastOutput || !inspected.Running() {
		return inspected.Sandbox, err
	}
	host, err := b.lastHost(ctx)
	if err == nil {
		containers.ReadLastOutput(ctx, b.api, &inspected.Sandbox, host.Now())
	}
	return inspected.Sandbox, err
}

// Logs implements backend.Backend.
func (b *Backend) Logs(ctx context.Context, s backend.Sandbox, lines int) (string, error) {
	return containers.Logs(ctx, b.api, s, client.ContainerLogsOptions{Tail: strconv.Itoa(lines)})
}

// CopyLogs implements backend.Backend.
func (b *Backend) CopyLogs(ctx context.Context, s backend.Sandbox, o backend.LogOptions, stdout, stderr io.Writer) error {
	id, hasTerminal := s.ID, s.Terminal
	if o.Service != "" {
		service, err := companion.FindService(ctx, b.api, s.Sandbox, o.Service)
		if err != nil {
			return err
		}
		id, hasTerminal = service.ID, false
	}
	options := client.ContainerLogsOptions{Follow: o.Follow, Timestamps: o.Timestamps, Since: o.Since, Until: o.Until}
	if o.Tail != nil {
		options.Tail = strconv.Itoa(*o.Tail)
	}
	return goneIfNoContainer(engine.CopyLogs(ctx, b.api, id, hasTerminal, options, stdout, stderr))
}

// CountProcesses implements backend.ProcessCounter.
func (b *Backend) CountProcesses(ctx context.Context, id string) (int64, error) {
	stats, err := engine.Stats(ctx, b.api, id)
	return int64(stats.PidsStats.Current), err
}

// MeasureDisk implements backend.DiskMeter.
func (b *Backend) MeasureDisk(ctx context.Context, id string) (int64, error) {
	return containers.NewDiskMeter(b.api).Measure(ctx, id)
}

// ReadMemory implements backend.MemoryMeter.
func (b *Backend) ReadMemory(ctx context.Context, enough int64, withEnded bool) (backend.Memory, error) {
	host, err := b.lastHost(ctx)
	if err != nil {
		return backend.Memory{}, err
	}
	return usage.ReadRoom(ctx, b.api, host, enough, withEnded)
}

// HasImages implements backend.ImageStore. An image that only inherited the project's label counts too.
func (b *Backend) HasImages(ctx context.Context, project string) (bool, error) {
	listed, err := engine.Images(ctx, b.api)
	return slices.ContainsFunc(listed, func(i image.Summary) bool { return i.Labels[engine.LabelImageProject] == project }), err
}

// StartProxy implements backend.Allowlister.
func (b *Backend) StartProxy(ctx context.Context, s backend.Sandbox) error {
	return egress.StartProxy(ctx, b.api, s.Labels)
}

// Refusals implements backend.Allowlister.
func (b *Backend) Refusals(ctx context.Context, s backend.Sandbox, store refusal.Store) ([]refusal.Refusal, error) {
	return egress.RefusalsOf(ctx, b.api, s.Project(), containers.Sandbox{Sandbox: s}, store)
}
