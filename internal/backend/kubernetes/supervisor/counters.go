package supervisor

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
)

// Counters prints a line for ParseCounters each time that it reads one. It starts no process, so it works in a sandbox
// that is at its limits. Each file has one name in cgroup v2 and another in v1.
func Counters() []string {
	return shell(`cd /sys/fs/cgroup; while read -r _; do
		read -r value _ </proc/uptime; line="uptime=$value"
		for file in memory.current pids.current memory/memory.usage_in_bytes pids/pids.current cpuacct/cpuacct.usage /.harness/kills-before; do
			[ -r $file ] && read -r value <$file && line="$line ${file##*/}=$value"
		done
		for file in cpu.stat memory.stat memory.events memory/memory.stat memory/memory.oom_control; do
			[ -r $file ] && while read -r key value; do
				case $key in usage_usec | anon | file | inactive_file | oom_kill | total_rss | total_cache | total_inactive_file) line="$line $key=$value" ;; esac
			done <$file
		done
		echo "$line"
	done`)
}

// ParseCounters leaves out whatever is not a figure.
func ParseCounters(line string) backend.Counters {
	figures := map[string]*int64{}
	for word := range strings.FieldsSeq(line) {
		key, written, _ := strings.Cut(word, "=")
		if key == "uptime" {
			written = strings.Replace(written, ".", "", 1)
		}
		if value, err := strconv.ParseInt(written, 10, 64); err == nil && value >= 0 {
			figures[key] = &value
		}
	}
	number := func(key string) int64 { return *cmp.Or(figures[key], new(int64)) }
	if figures["uptime"] == nil || cmp.Or(figures["usage_usec"], figures["cpuacct.usage"]) == nil {
		return backend.Counters{}
	}
	c := backend.Counters{
		// The node's clock is in hundredths of a second. This machine's would count the delays of the network.
		Read:      time.UnixMilli(10 * number("uptime")),
		CPU:       time.Duration(cmp.Or(number("cpuacct.usage"), 1000*min(number("usage_usec"), 1<<52))),
		AnonBytes: cmp.Or(figures["total_rss"], figures["anon"]), FileCacheBytes: cmp.Or(figures["total_cache"], figures["file"]),
		InactiveFileBytes: cmp.Or(figures["total_inactive_file"], figures["inactive_file"]),
		MemoryBytes:       cmp.Or(number("memory.current"), number("memory.usage_in_bytes")),
		// One of the processes is the shell that prints the line.
		PIDs:       max(number("pids.current")-1, 0),
		MemoryKill: figures["kills-before"] != nil && number("oom_kill") > number("kills-before"),
	}
	if inactive := c.InactiveFileBytes; inactive != nil && *inactive < c.MemoryBytes {
		c.MemoryBytes -= *inactive
	}
	return c
}
