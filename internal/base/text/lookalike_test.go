package text

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestCheckNameNamesTheCause(t *testing.T) {
	for cause, names := range map[string][]string{
		"typographic quotes":      {"“a”", "‘a’", "„a“", "«a»", "「a」", "“a", "a”", "´a´", "＂a＂"},
		"as a part of its text":   {`"a"`, "'a'", "`a`", `a"`, `"`},
		"no-break space":          {"a\u00a0b", "a\u202fb", "é\u00a0b"},
		"unusual space":           {"a\u2009b", "a\u3000b"},
		"invisible character":     {"\u200ba", "a\u200d", "a\u00adb", "\ufeffa", "a\u2060", "a\ufe0f", "\u3164", "é\u200b"},
		"control character":       {"a\tb", "a\x1b", "\u200ea"},
		"typographic dash":        {"a–b", "a\u2011b", "a—b", "– a", "−1"},
		"Latin and Cyrillic":      {"ar\u0441hitect", "\u0441oder"},
		"full-width letters":      {"ｃｏｄｅｒ", "Ｃoder"},
		"that is not valid UTF-8": {"caf\xe9", "caf\ufffd"},
	} {
		for _, name := range names {
			assert.Check(t, is.ErrorContains(CheckName(name), cause), "%q", name)
		}
	}
}

func TestCheckNameAllowsNamesInAnyLanguage(t *testing.T) {
	for _, name := range []string{
		"", "architect", "code reviewer", "devil’s advocate", "devil's advocate", "the “boss”", "QA – night", "développeur",
		"設計\u3000担当", "レビュー", "برنامه\u200cنویس", "👩\u200d💻", "❤\ufe0f", "архитектор", "QA-инженер", "ＱＡ担当",
	} {
		assert.Check(t, CheckName(name), "%q", name)
	}
}

func FuzzCheckName(f *testing.F) {
	f.Add("“a”")
	f.Add("a\u200b\xff")
	f.Fuzz(func(t *testing.T, name string) {
		if err := CheckName(name); err != nil {
			assert.Equal(t, EscapeLine(err.Error()), err.Error())
			return
		}
		assert.Equal(t, EscapeLine(name), name)
		assert.Assert(t, !strings.ContainsAny(name, "\u00a0\u200b\ufeff") && !strings.HasPrefix(name, "“"))
	})
}
