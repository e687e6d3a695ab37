package doctor

import (
	"fmt"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Summary counts results in a line, such as "1 failure, 2 warnings, 9 passed".
func Summary(results []Result) string {
	counts := map[Status]int{}
	for _, r := range results {
		counts[r.Status]++
	}
	var parts []string
	if counts[Fail] > 0 {
		parts = append(parts, text.Count(counts[Fail], "failure"))
	}
	if counts[Warn] > 0 {
		parts = append(parts, text.Count(counts[Warn], "warning"))
	}
	if len(parts) == 0 {
		parts = append(parts, "No problems found")
	}
	parts = append(parts, fmt.Sprintf("%d passed", counts[OK]+counts[Info]))
	if counts[Skip] > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped", counts[Skip]))
	}
	return strings.Join(parts, ", ")
}
