package dockertest

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/client"
)

// fields holds the values that an object has for each filter other than "label".
type fields map[string]string

// matches reports whether an object passes the filters. It needs all the labels, and one value of each other filter.
func matches(filters client.Filters, labels map[string]string, object fields) bool {
	for filter, values := range filters {
		if filter == "label" {
			if !hasLabels(labels, values) {
				return false
			}
			continue
		}
		actual, supported := object[filter]
		if !supported {
			panic("dockertest: the filter " + filter + " is not implemented")
		}
		if !matchesAny(filter, actual, values) {
			return false
		}
	}
	return true
}

func hasLabels(labels map[string]string, wanted map[string]bool) bool {
	for label := range wanted {
		key, value, withValue := strings.Cut(label, "=")
		actual, found := labels[key]
		if !found || withValue && actual != value {
			return false
		}
	}
	return true
}

func matchesAny(filter, actual string, values map[string]bool) bool {
	for value := range values {
		switch filter {
		case "id":
			if strings.HasPrefix(actual, value) {
				return true
			}
		case "name":
			pattern, err := regexp.Compile(strings.Replace(value, "^/", "^", 1))
			if err == nil && pattern.MatchString(actual) {
				return true
			}
		default:
			if actual == value {
				return true
			}
		}
	}
	return false
}

// parseTime reads a Since or Until option: an RFC 3339 time, a duration before now, or Unix seconds.
// An empty option gives the zero time.
func parseTime(option string) time.Time {
	if option == "" {
		return time.Time{}
	}
	if at, err := time.Parse(time.RFC3339Nano, option); err == nil {
		return at
	}
	if ago, err := time.ParseDuration(option); err == nil && option != "0" {
		return time.Now().Add(-ago)
	}
	seconds, fraction, _ := strings.Cut(option, ".")
	nanoseconds := (fraction + "000000000")[:9]
	return time.Unix(must(strconv.ParseInt(seconds, 10, 64)), must(strconv.ParseInt(nanoseconds, 10, 64)))
}

func formatTime(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

func orNow(at time.Time) time.Time {
	if at.IsZero() {
		return time.Now()
	}
	return at
}
