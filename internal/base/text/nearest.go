package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the choice that is fewest edits away from word. There must be at least one.
func Nearest(word string, choices []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	return slices.MinFunc(choices, func(a, b string) int {
		return cmp.Compare(levenshtein.ComputeDistance(word, a), levenshtein.ComputeDistance(word, b))
	})
}
