package supervisor

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend"
)

const (
	cgroupV1 = "uptime=12.50 memory.usage_in_bytes=900 pids.current=4 cpuacct.usage=2000000 kills-before=1 " +
		"inactive_file=1 total_cache=300 total_rss=600 total_inactive_file=100 oom_kill=2"
	cgroupV2 = "uptime=12.50 memory.current=900 pids.current=4 kills-before=1 usage_usec=2000 anon=600 file=300 inactive_file=100 oom_kill=2"
)

func TestBothKindsOfCgroupGiveTheSameCounters(t *testing.T) {
	want := backend.Counters{
		Read: time.UnixMilli(12_500), CPU: 2 * time.Millisecond, MemoryBytes: 800, PIDs: 3, MemoryKill: true,
		AnonBytes: new(int64(600)), FileCacheBytes: new(int64(300)), InactiveFileBytes: new(int64(100)),
	}
	assert.DeepEqual(t, ParseCounters(cgroupV1), want)
	assert.DeepEqual(t, ParseCounters(cgroupV2), want)
	assert.Check(t, !ParseCounters(cgroupV2+" kills-before=2").MemoryKill, "the kill was in an earlier run")
	assert.DeepEqual(t, ParseCounters("uptime=12.50"), backend.Counters{})
}

func FuzzParseCounters(f *testing.F) {
	f.Add(cgroupV1)
	f.Add(cgroupV2)
	f.Fuzz(func(t *testing.T, line string) {
		c := ParseCounters(line)
		assert.Check(t, c.CPU >= 0 && c.MemoryBytes >= 0 && c.PIDs >= 0, c)
	})
}
