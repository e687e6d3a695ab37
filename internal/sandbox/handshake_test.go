package sandbox

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// markStore is an engine that holds only marks, for waits that are too long to sit through.
type markStore struct {
	client.APIClient

	mutex sync.Mutex
	marks map[string]network.Summary
}

func (*markStore) DaemonHost() string { return "" }

func (*markStore) Info(context.Context, client.InfoOptions) (client.SystemInfoResult, error) {
	return client.SystemInfoResult{Info: system.Info{SystemTime: time.Now().Format(time.RFC3339Nano)}}, nil
}

func (s *markStore) NetworkCreate(_ context.Context, name string, o client.NetworkCreateOptions) (client.NetworkCreateResult, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.marks[name] = network.Summary{Network: network.Network{ID: name, Created: time.Now(), ConfigOnly: true, Labels: o.Labels}}
	return client.NetworkCreateResult{ID: name}, nil
}

func (s *markStore) NetworkList(context.Context, client.NetworkListOptions) (client.NetworkListResult, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return client.NetworkListResult{Items: slices.Collect(maps.Values(s.marks))}, nil
}

func (s *markStore) NetworkRemove(_ context.Context, id string, _ client.NetworkRemoveOptions) (client.NetworkRemoveResult, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.marks, id)
	return client.NetworkRemoveResult{}, nil
}

func TestKeepWaitsForEarlierPrunes(t *testing.T) {
	const keepAt = 5*time.Minute + 15*time.Second
	for name, c := range map[string]struct {
		project      string
		begins, ends time.Duration
		waits        time.Duration
	}{
		"over":              {"shop", 0, time.Minute, 0},
		"another project's": {"other", 0, time.Hour, 0},
		"later":             {"shop", keepAt + time.Millisecond, time.Hour, 0},
		"renewed meanwhile": {"shop", 0, keepAt + 12*time.Second, 12 * time.Second},
		"endless":           {"shop", 0, time.Hour, blindFor},
	} {
		synctest.Test(t, func(t *testing.T) {
			api := &markStore{marks: map[string]network.Summary{}}
			host, err := engine.ReadHost(t.Context(), api)
			assert.NilError(t, err)
			var pruning sync.WaitGroup
			pruning.Go(func() {
				time.Sleep(c.begins)
				end, err := AnnouncePrune(t.Context(), api, c.project)
				assert.Check(t, err)
				time.Sleep(c.ends - c.begins)
				assert.Check(t, end())
			})

			time.Sleep(keepAt)
			began := time.Now()
			assert.Check(t, awaitPrunes(t.Context(), api, host, "shop"))
			waited := time.Since(began)
			assert.Check(t, waited >= c.waits && waited <= c.waits+time.Second, "a prune that is %s: waited %s", name, waited)
			pruning.Wait()
			assert.Check(t, len(api.marks) == 0, name)
		})
	}
}
