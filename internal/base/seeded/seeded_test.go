package seeded

import (
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"
)

func TestEveryRunHasTheSameCases(t *testing.T) {
	draw := func() (cases []int) {
		Check(t, func(t *rapid.T) { cases = append(cases, rapid.Int().Draw(t, "number")) })
		return cases
	}
	first := draw()
	assert.DeepEqual(t, draw(), first)
	assert.Assert(t, slices.Min(first) < slices.Max(first))
}
