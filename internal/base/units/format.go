package units

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	gounits "github.com/docker/go-units"
)

// Age writes a duration for use in a sentence, rounded down to a single unit. Days are used from two days on.
func Age(d time.Duration) string {
	switch {
	case d >= 2*Day:
		return fmt.Sprintf("%dd", d/Day)
	case d >= time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	default:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	}
}

// Ago says how long before now something happened.
func Ago(then, now time.Time) string { return Age(now.Sub(then)) + " ago" }

// Duration writes a duration without rounding, in a form that ParseDuration reads.
func Duration(d time.Duration) string {
	if d == 0 {
		return "0"
	}
	if d > Day && d%Day == 0 {
		return fmt.Sprintf("%dd", d/Day)
	}
	var out strings.Builder
	if d >= time.Hour {
		fmt.Fprintf(&out, "%dh", d/time.Hour)
	}
	if minutes := d % time.Hour / time.Minute; minutes > 0 {
		fmt.Fprintf(&out, "%dm", minutes)
	}
	if rest := d % time.Minute; rest > 0 {
		out.WriteString(strconv.FormatFloat(rest.Seconds(), 'f', -1, 64) + "s")
	}
	return out.String()
}

// Memory writes bytes in binary units, as docker stats does.
func Memory(bytes int64) string { return gounits.BytesSize(float64(bytes)) }

// Disk writes bytes in decimal units, as docker images does.
func Disk(bytes int64) string { return gounits.HumanSize(float64(bytes)) }

// CPUs writes billionths of a CPU as a number of CPUs.
func CPUs(nano int64) string {
	return strconv.FormatFloat(float64(nano)/NanoPerCPU, 'f', -1, 64)
}
