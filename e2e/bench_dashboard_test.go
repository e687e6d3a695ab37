//go:build throwaway

package e2e

import (
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
)

// BenchmarkDashboardCPU50 compares the CPU time of the dashboard with that of docker stats, each with the engine's.
// All 50 sandboxes keep changing their checkouts, so there is always a reason to read their work again.
//
// The processes of a helper container are gone too soon to be measured, so it counts as a whole core while it exists.
func BenchmarkDashboardCPU50(b *testing.B) {
	const window = 45 * time.Second
	e := newThrowaway(b)
	p := e.project().withFiles(1000)
	p.must("run", "-d", "--clone", "--count", "50", "--name", "coder", "--network", "none", "--",
		"sh", "-c", commitFunction+"commit one; while sleep 2; do date | tee -a notes; done")
	engine := e.processes()
	measureOnce := func(pid string) (all, helpers time.Duration) {
		used := func() (total time.Duration) {
			for _, pid := range append(engine, pid) {
				total += cpuTime(b, pid)
			}
			return total
		}
		began, before := time.Now(), used()
		time.Sleep(window)
		all = used() - before
		helpers = p.helperTimeSince(began)
		return all + helpers, helpers
	}
	measure := func(pid string) (all, helpers time.Duration) {
		var ofHelpers []time.Duration
		all = medianOf(func() time.Duration {
			all, helpers := measureOnce(pid)
			ofHelpers = append(ofHelpers, helpers)
			return all
		})
		return all, median(ofHelpers)
	}

	stats := p.inTerminal(p.command("docker", "stats")).await("PIDS")
	time.Sleep(2 * time.Second)
	theirs, _ := measure(strconv.Itoa(stats.cmd.Process.Pid))
	stats.send("\x03").wait()

	ui := p.window("exec " + plugin + " ui")
	ui.tmux("resize-window", "-x", "200", "-y", "50").exits(0)
	pid := ui.tmux("display-message", "-p", "#{pane_pid}").lines()[0]
	for _, view := range []struct{ name, key, sign string }{{"cards", "1", "1 commit"}, {"compact", "z", "VERDICT"}} {
		b.Run(view.name, func(b *testing.B) {
			began := time.Now()
			ui.press(view.key).shows(view.sign)
			for strings.Contains(ui.tmux("capture-pane", "-p").stdout, "not read") {
				assert.Assert(b, time.Since(began) < 5*time.Minute)
				time.Sleep(200 * time.Millisecond)
			}
			b.ReportMetric(time.Since(began).Seconds(), "s-until-all-are-read")
			ours, helpers := measure(pid)
			report(b, 1, []cost{{wall: ours}, {wall: theirs}})
			b.ReportMetric(float64(helpers.Milliseconds()), "ms-of-helpers")
		})
	}
}

// helperTimeSince adds up how long the containers that were created since then have existed.
// It fails if a command was run in a container, because that makes a sandbox in use.
func (p *project) helperTimeSince(began time.Time) (total time.Duration) {
	now, created := time.Now(), map[string]time.Time{}
	stream := p.api().Events(p.t.Context(), client.EventsListOptions{
		Since: began.Format(time.RFC3339Nano), Until: now.Format(time.RFC3339Nano),
		Filters: client.Filters{}.Add("type", "container").Add("event", "create", "destroy", "exec_create"),
	})
	for {
		select {
		case event := <-stream.Messages:
			assert.Check(p.t, !strings.HasPrefix(string(event.Action), "exec"), event.Action)
			if at := time.Unix(0, event.TimeNano); event.Action == events.ActionCreate {
				created[event.Actor.ID] = at
			} else if from, isNew := created[event.Actor.ID]; isNew {
				total += at.Sub(from)
				delete(created, event.Actor.ID)
			}
		case err := <-stream.Err:
			assert.ErrorIs(p.t, err, io.EOF)
			for _, from := range created {
				total += now.Sub(from)
			}
			return total
		}
	}
}
