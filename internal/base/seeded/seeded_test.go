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

func TestTheNumberOfCasesHoldsForOneCallOnly(t *testing.T) {
	few, usual := 0, 0
	CheckCases(t, 7, func(*rapid.T) { few++ })
	Check(t, func(*rapid.T) { usual++ })
	assert.Equal(t, few, 7)
	assert.Equal(t, usual, 3000)
}
