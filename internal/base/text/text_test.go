package text

import (
	"strings"
	"testing"
	"unicode/utf8"

	"gotest.tools/v3/assert"
)

func TestLine(t *testing.T) {
	assert.Equal(t, Line("naïve 日本\x1b[2J\n\u009b\u202e\xff"), `naïve 日本\x1b[2J\n\u009b\u202e`+"\ufffd")
}

func FuzzLine(f *testing.F) {
	f.Add("\x1b]0;title\a\xc2")
	f.Fuzz(func(t *testing.T, s string) {
		safe := Line(s)
		assert.Assert(t, utf8.ValidString(safe) && !strings.ContainsFunc(safe, Unsafe))
		assert.Equal(t, Line(safe), safe)
	})
}
