// Package seeded runs property tests on the same cases every time.
package seeded

import (
	"flag"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// Check is rapid.Check on 3,000 cases with a fixed seed, unless -rapid.checks or -rapid.seed says otherwise.
// It sets rapid's flags, so a test that calls it must not be parallel.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	CheckCases(t, 3000, property)
}

// CheckCases is Check for a property that is too slow for the usual number of cases.
func CheckCases(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	defaults := map[string]string{"rapid.seed": "20261225", "rapid.checks": strconv.Itoa(cases), "rapid.nofailfile": "true"}
	flag.Visit(func(given *flag.Flag) { delete(defaults, given.Name) })
	for name, value := range defaults {
		if err := flag.Lookup(name).Value.Set(value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}
