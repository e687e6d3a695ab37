// Package units reads and writes durations, sizes and CPU counts as people type them.
package units

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// Day is the longest unit of a duration. It ignores daylight saving.
const Day = 24 * time.Hour

// NanoPerCPU is the engine's unit of CPU time.
const NanoPerCPU = 1_000_000_000

const number = `(\d+(?:\.\d+)?|\.\d+)`

var (
	bareNumber   = lazy.Regexp(`^` + number + `$`)
	decimalComma = lazy.Regexp(`\d,\d`)
	// An upper-case M is left out: it could mean months.
	durationPart = lazy.Regexp(`^` + number + ` *(ms|[smhdSHD]) *`)
	memorySize   = lazy.Regexp(`(?i)^` + number + ` *(?:b|([kmgt])i?b?)$`)
	cpuCount     = lazy.Regexp(`^` + number + ` *(m?)$`)
)

// ParseDuration reads 90s, 30m, 1.5h, 7d, sums such as 1h30m, and 0.
func ParseDuration(s string) (time.Duration, error) {
	s, err := normalize(s)
	if err != nil || s == "0" {
		return 0, err
	}
	if bareNumber().MatchString(s) {
		return 0, fmt.Errorf("%q has no unit: write %[2]ss, %[2]sm, %[2]sh or %[2]sd", s, s)
	}
	scale := map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": Day,
	}
	var total float64
	for rest := s; rest != ""; {
		part := durationPart().FindStringSubmatch(rest)
		if part == nil {
			return 0, fmt.Errorf("%q is not a duration such as 90s, 30m, 1.5h or 7d", s)
		}
		total += parseFloat(part[1]) * float64(scale[strings.ToLower(part[2])])
		rest = rest[len(part[0]):]
	}
	n, err := roundToInt(s, total)
	return time.Duration(n), err
}

// ParseMemory reads 4g, 4GB, 4GiB, 4Gi, 1.5g and 512m as bytes. Every unit is a power of 1024, as in docker run.
func ParseMemory(s string) (int64, error) {
	s, err := normalize(s)
	if err != nil {
		return 0, err
	}
	if bareNumber().MatchString(s) {
		return 0, fmt.Errorf("%q has no unit: write %[2]sm or %[2]sg", s, s)
	}
	part := memorySize().FindStringSubmatch(s)
	if part == nil {
		return 0, fmt.Errorf("%q is not a size such as 512m, 1.5g or 4GiB", s)
	}
	shift := map[string]int{"k": 10, "m": 20, "g": 30, "t": 40}[strings.ToLower(part[2])]
	return roundToInt(s, math.Ldexp(parseFloat(part[1]), shift))
}

// ParseSpace reads an amount of disk space. It is like ParseMemory, but 0 needs no unit.
func ParseSpace(s string) (int64, error) {
	if strings.TrimSpace(s) == "0" {
		return 0, nil
	}
	return ParseMemory(s)
}

// ParseMaxSpace is ParseSpace for the most that an engine may use. It refuses zero, which elsewhere means no limit.
func ParseMaxSpace(s string) (int64, error) {
	bytes, err := ParseSpace(s)
	if err == nil && bytes == 0 {
		return 0, errors.New("it must be more than 0; for no limit, leave it out")
	}
	return bytes, err
}

// ParseCPUs reads 2, 0.5 and 1500m as billionths of a CPU.
func ParseCPUs(s string) (int64, error) {
	s, err := normalize(s)
	if err != nil {
		return 0, err
	}
	part := cpuCount().FindStringSubmatch(s)
	if part == nil {
		return 0, fmt.Errorf("%q is not a number of CPUs such as 2, 0.5 or 1500m", s)
	}
	cpus := parseFloat(part[1])
	if part[2] == "m" {
		cpus /= 1000
	}
	return roundToInt(s, cpus*NanoPerCPU)
}

// ParseCount reads a whole number that is not negative.
func ParseCount(s string) (int64, error) {
	s = strings.TrimSpace(s)
	n, err := strconv.ParseUint(s, 10, 31)
	if errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%q is too large", s)
	}
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number such as 0, 4 or 2048", s)
	}
	return int64(n), nil
}

// normalize removes extra spaces, and reports the mistakes that are possible in every kind of quantity.
func normalize(s string) (string, error) {
	s = strings.Join(strings.Fields(s), " ")
	switch {
	case s == "":
		return "", errors.New("the value is empty")
	case strings.HasPrefix(s, "-"):
		return "", fmt.Errorf("%q is negative", s)
	case decimalComma().MatchString(s):
		return "", fmt.Errorf("%q has a comma: write decimals with a point, as in 1.5, and no thousands separator", s)
	}
	return s, nil
}

// parseFloat is given only valid numbers. One that is too large becomes infinity, which roundToInt refuses.
func parseFloat(digits string) float64 {
	f, _ := strconv.ParseFloat(digits, 64)
	return f
}

func roundToInt(s string, f float64) (int64, error) {
	if f >= 1<<62 {
		return 0, fmt.Errorf("%q is too large", s)
	}
	return int64(math.Round(f)), nil
}
