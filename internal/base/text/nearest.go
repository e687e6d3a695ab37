package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the choice that is spelled most like word. There must be at least one choice.
func Nearest(word string, choices []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	return slices.MinFunc(choices, func(a, b string) int {
		return cmp.Compare(levenshtein.ComputeDistance(word, a), levenshtein.ComputeDistance(word, b))
	})
}
