//go:build throwaway

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// BenchmarkWatchAll200 measures how much CPU a watch adds, in its own process and in the engine's, while 200 sandboxes
// of four projects do nothing. Then it measures how long one of them runs on after it has gone over its disk limit.
func BenchmarkWatchAll200(b *testing.B) {
	// The shims use CPU even without a watch, and each collects its garbage every two minutes.
	const window = 2 * time.Minute
	e := newThrowaway(b)
	var p *project
	for range 4 {
		p = e.project().withBase("limits: {disk: 20m, pids: 512}")
		p.must("run", "-d", "--count", "50", "--name", p.name, "--network", "none", "-v", "/work", "sleep", "3600")
	}
	var shims, others []string
	for _, pid := range e.processes() {
		switch name, _ := os.ReadFile("/proc/" + pid + "/comm"); strings.TrimSpace(string(name)) {
		case "containerd-shim":
			shims = append(shims, pid)
		case "dockerd", "containerd":
			others = append(others, pid)
		}
	}
	used := func(pids []string) (percent float64) {
		for _, pid := range pids {
			percent += 100 * float64(cpuTime(b, pid)) / float64(window)
		}
		return percent
	}
	measure := func() (ofShims, ofOthers float64) {
		var allOfShims []float64
		ofOthers = medianOf(func() float64 {
			shimsBefore, othersBefore := used(shims), used(others)
			time.Sleep(window)
			allOfShims = append(allOfShims, used(shims)-shimsBefore)
			return used(others) - othersBefore
		})
		return median(allOfShims), ofOthers
	}
	shimsAlone, othersAlone := measure()

	watch := p.background("watch", "--all")
	watch.await("following the events")
	others = append(others, watch.pid())
	// Each sandbox is read and measured once at the start.
	time.Sleep(20 * time.Second)
	ofShims, ofOthers := measure()
	b.ReportMetric(shimsAlone+othersAlone, "%-engine-alone")
	b.ReportMetric(ofShims+ofOthers-shimsAlone-othersAlone, "%-added")
	b.ReportMetric(ofOthers-othersAlone, "%-added-without-shims")
	b.ReportMetric(2, "%-goal")

	writer := p.name + "-1"
	p.docker("exec", writer, "sh", "-c", "head -c 30000000 /dev/urandom >/work/big")
	written := time.Now()
	watch.await(writer + ": stopped and kept")
	b.ReportMetric(time.Since(written).Seconds(), "s-to-stop")
	assert.Check(b, strings.Count(watch.signal(os.Interrupt).stdout, "stopped and kept") == 1)
	b.ReportMetric(0, "ns/op")
}
