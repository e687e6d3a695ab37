package output

import (
	"math"
	"strings"
)

// Bar draws a bar that is cells wide. share is how much of it is filled, from 0 to 1.
func Bar(share float64, cells int) string {
	full := int(math.Round(min(max(share, 0), 1) * float64(cells)))
	return strings.Repeat("█", full) + strings.Repeat("░", cells-full)
}

// TreeIndent returns the indentation for a line of a tree.
func TreeIndent(depth int) string {
	if depth == 0 {
		return ""
	}
	return strings.Repeat("  ", depth-1) + "└ "
}
