package text

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"gotest.tools/v3/assert"
)

func TestLine(t *testing.T) {
	assert.Equal(t, EscapeLine("naïve 日本\x1b[2J\n\u009b\u202e\xff"), `naïve 日本\x1b[2J\n\u009b\u202e`+"\ufffd")
}

func TestLinesKeepsLineBreaks(t *testing.T) {
	assert.Equal(t, EscapeLines("one\r\n\ttwo"), `one\r`+"\n"+`\ttwo`)
}

func TestCount(t *testing.T) {
	assert.Equal(t, Count(0, "image"), "0 images")
	assert.Equal(t, Count(1, "sandbox"), "1 sandbox")
	assert.Equal(t, Count(2, "sandbox"), "2 sandboxes")
	assert.Equal(t, Count(2, "process"), "2 processes")
}

func TestSome(t *testing.T) {
	assert.Equal(t, ShortList([]string{"a", "b", "c"}), "a, b, c")
	assert.Equal(t, ShortList([]string{"a", "b", "c", "d", "e"}), "a, b, c and 2 more")
}

func TestJoined(t *testing.T) {
	assert.Equal(t, ErrorOnOneLine(errors.Join(errors.New("one"), errors.New("two "))), "one; two")
}

func TestURLShowsNoSecret(t *testing.T) {
	assert.Equal(t, URLWithoutSecrets("https://me:made-up@example.com:8443/v1?key=made-up#made-up"), "https://example.com:8443/v1")
	assert.Equal(t, URLWithoutSecrets("https://me:made up@example.com"), "")
}

func TestSuggestNamesOnlyAChoiceThatIsNear(t *testing.T) {
	choices := []string{"images", "keep-failed", "memory", "pids", "user"}
	for word, want := range map[string]string{
		"MEMROY": "memory", "pid": "pids", "usre": "user", "keepFailed": "keep-failed", "keep_faild": "keep-failed",
		"image": "images", "memories": "", "name": "", "uid": "", "keep": "", "": "", strings.Repeat("é", 999): "",
	} {
		if want == "" {
			assert.Equal(t, Suggest(word, choices), "the valid ones are images, keep-failed, memory, pids, user")
		} else {
			assert.Equal(t, Suggest(word, choices), `the nearest is "`+want+`"`)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add("\x1b]0;title\a\xc2")
	f.Fuzz(func(t *testing.T, s string) {
		safe := EscapeLine(s)
		assert.Assert(t, utf8.ValidString(safe) && !strings.ContainsFunc(safe, Unsafe))
		assert.Equal(t, EscapeLine(safe), safe)
	})
}
