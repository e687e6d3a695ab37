package companion

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestOnlyAListenerThatTheSandboxCanReachCounts(t *testing.T) {
	const none6 = "00000000000000000000000000000000"
	for row, want := range map[string]bool{
		"00000000:1538 00000000:0000 0A":                              true,
		none6 + ":1538 " + none6 + ":0000 0A":                         true,
		"0100007F:1538 00000000:0000 0A":                              false,
		"0B00007F:A1B2 00000000:0000 0A":                              false, // Docker's own DNS server
		"00000000000000000000000001000000:1538 " + none6 + ":0000 0A": false,
		"0400000A:1538 0200000A:C001 01":                              false, // a connection
	} {
		table := "  sl  local_address rem_address   st tx_queue\n   0: " + row + " 00000000:00000000\n"
		assert.Check(t, is.Equal(listensOutside(table), want), row)
	}
}

// Engine 20.10 records a container's start after the lines that it prints at once.
func TestARelayIsReadyOnceItHasLoggedSoInItsPresentRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := dockertest.New()
		relay := Companion{Summary: container.Summary{ID: api.AddContainer(dockertest.Container{Started: time.Now().Add(time.Second)})}}
		api.Log(relay.ID, "listening")
		assert.NilError(t, relay.start(t.Context(), api))

		time.Sleep(time.Minute)
		_, err := api.ContainerStop(t.Context(), relay.ID, client.ContainerStopOptions{})
		assert.NilError(t, err)
		assert.ErrorContains(t, relay.start(t.Context(), api), "it is not listening")
	})
}
