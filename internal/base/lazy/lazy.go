// Package lazy puts off work that would otherwise be done each time that the plugin starts, which is twice for each command.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles an expression when it is first used.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
