package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"
)

// createSandboxes makes sandboxes through the API, which is many times quicker than through docker. It starts them only
// if it is given a command.
func (p *project) createSandboxes(n int, command ...string) []string {
	api := p.api()
	ids := make([]string, n)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error {
			created, err := api.ContainerCreate(p.t.Context(), client.ContainerCreateOptions{
				Config: &container.Config{Image: base, Cmd: command, Labels: map[string]string{
					"harness.project": p.name, "harness.id": strconv.Itoa(i), "harness.run": fmt.Sprint("run-", i%10),
				}},
				HostConfig: &container.HostConfig{NetworkMode: "none"},
			})
			ids[i] = created.ID
			if err != nil || len(command) == 0 {
				return err
			}
			_, err = api.ContainerStart(p.t.Context(), created.ID, client.ContainerStartOptions{})
			return err
		})
	}
	assert.NilError(p.t, group.Wait())
	return ids
}

func TestNoCommandAsksSandboxBySandbox(t *testing.T) {
	// A prune waits up to about 30 times however many there are, if a slow engine leaves it alone with the last sandbox.
	const sandboxes = 40
	p := parallel(t)
	p.write("harness.yaml", "limits: {pids: 64}")
	ids := p.createSandboxes(sandboxes, "sh", "-c", idleScript)
	for _, args := range [][]string{
		{"sandboxes", "ls", "--idle", "1ms"},
		append([]string{"sandboxes", "inspect"}, ids...),
		append([]string{"sandboxes", "keep"}, ids...),
		append([]string{"sandboxes", "unkeep"}, ids...),
		append([]string{"sandboxes", "renew", "--ttl", "1ms"}, ids...),
		{"limits", "apply"},
		append([]string{"limits", "set", "--pids", "32"}, ids...),
		{"limits", "set", "--default", "--pids", "48"},
		{"limits", "ls"},
		{"stats", "--no-stream"},
		{"df"},
		{"verify"},
		{"refusals"},
		{"network", "ls"},
		{"doctor"},
		{"prune", "--dry-run", "--min-age", "0"},
		{"prune", "-f", "--min-age", "0"},
	} {
		waits, requests := p.countRoundTrips(args)
		t.Logf("%-20.20s %4d requests, %3d waits", strings.Join(args, " "), requests, waits)
		assert.Check(t, requests > sandboxes && waits < sandboxes-4, args)
	}
	p.hasOnly()
}

// countRoundTrips runs a command with each request delayed by 50 ms. It counts all requests, and as waits those that
// were sent while no other was in progress. A command that asks about one sandbox at a time has many waits.
func (p *project) countRoundTrips(args []string) (waits, requests int64) {
	var open, alone, all atomic.Int64
	p.withRelayHandler(func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		all.Add(1)
		if open.Add(1) == 1 {
			alone.Add(1)
		}
		time.Sleep(50 * time.Millisecond)
		// A request counts as finished at the first byte of its answer. Otherwise the client's next request could
		// arrive while this one still counts as in progress.
		end := sync.OnceFunc(func() { open.Add(-1) })
		defer end()
		engine.ServeHTTP(firstByteNotifier{w, end}, r)
	}).try(plugin, args...)
	return alone.Load(), all.Load()
}

type firstByteNotifier struct {
	http.ResponseWriter

	begun func()
}

func (a firstByteNotifier) WriteHeader(code int) {
	a.begun()
	a.ResponseWriter.WriteHeader(code)
}

func (a firstByteNotifier) Unwrap() http.ResponseWriter { return a.ResponseWriter }
