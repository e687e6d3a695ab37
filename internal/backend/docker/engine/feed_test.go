package engine

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestFeedReconnectsAndReportsEachLossOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, down := dockertest.New(), errors.New("connection refused")
		var mutex sync.Mutex
		var seen []string
		see := func(what string) {
			mutex.Lock()
			defer mutex.Unlock()
			seen = append(seen, what)
		}
		// expect lets many attempts to reconnect go by, and checks what the feed reported meanwhile.
		expect := func(want ...string) {
			t.Helper()
			time.Sleep(time.Minute)
			synctest.Wait()
			mutex.Lock()
			defer mutex.Unlock()
			assert.DeepEqual(t, seen, want)
			seen = nil
		}

		api.Fail("Ping", down)
		go Feed{
			API: api, Filters: client.Filters{}.Add("event", "start"),
			Connected: func() { see("connected") },
			Lost:      func(error) { see("lost") },
			Event:     func(message events.Message) { see(message.Actor.Attributes["name"]) },
		}.Follow(t.Context())
		expect("lost")

		api.Before("Ping", nil)
		expect("connected")
		api.AddContainer(dockertest.Container{Name: "first"})
		expect("first")

		api.Fail("Ping", down)
		api.DropEventStreams()
		expect("lost")

		api.Before("Ping", nil)
		expect("connected")
		api.AddContainer(dockertest.Container{Name: "second"})
		expect("second")
	})
}
