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

// populate makes sandboxes through the API, which is many times quicker than through docker.
// With no command they are only created.
func (p *project) populate(n int, command ...string) []string {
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
			if ids[i] = created.ID; err != nil || len(command) == 0 {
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
	const sandboxes = 32
	p := parallel(t)
	p.write("harness.yaml", "limits: {pids: 64}")
	ids := p.populate(sandboxes, "sh", "-c", idle)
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
		waits, requests := p.overASlowLink(args)
		t.Logf("%-20.20s %4d requests, %3d waits", strings.Join(args, " "), requests, waits)
		assert.Check(t, requests > sandboxes && waits < sandboxes-4, args)
	}
	p.hasOnly()
}

// overASlowLink delays each request by 50 ms. A wait is a request that was made with no other under way,
// as each is in a loop over the sandboxes.
func (p *project) overASlowLink(args []string) (waits, requests int64) {
	var open, alone, all atomic.Int64
	p.around(func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if all.Add(1); open.Add(1) == 1 {
			alone.Add(1)
		}
		time.Sleep(50 * time.Millisecond)
		// It ends with the first byte of its answer, or the client's next request could overtake the count.
		end := sync.OnceFunc(func() { open.Add(-1) })
		defer end()
		engine.ServeHTTP(answering{w, end}, r)
	}).try(plugin, args...)
	return alone.Load(), all.Load()
}

type answering struct {
	http.ResponseWriter

	begun func()
}

func (a answering) WriteHeader(code int) {
	a.begun()
	a.ResponseWriter.WriteHeader(code)
}

func (a answering) Unwrap() http.ResponseWriter { return a.ResponseWriter }
