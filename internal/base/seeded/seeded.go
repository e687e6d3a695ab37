// Package seeded runs property tests on the same cases every time.
package seeded

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// Check is rapid.Check with a fixed seed, unless -rapid.seed gives another.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	defaults := map[string]string{"rapid.seed": "20261225", "rapid.checks": "3000", "rapid.nofailfile": "true"}
	for name, value := range defaults {
		if setting := flag.Lookup(name); setting.Value.String() == setting.DefValue {
			if err := setting.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}
