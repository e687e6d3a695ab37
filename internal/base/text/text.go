// Package text makes untrusted text safe to show in a terminal, and has a few helpers for writing sentences.
package text

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// Unsafe reports whether a terminal would act on r instead of drawing it.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// EscapeLine replaces each control character with its escape, such as \x1b, so that s is shown as one line of plain text.
func EscapeLine(s string) string {
	s = strings.ToValidUTF8(s, string(unicode.ReplacementChar))
	if !strings.ContainsFunc(s, Unsafe) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if Unsafe(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// EscapeLines is like EscapeLine, but keeps the line breaks.
func EscapeLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = EscapeLine(line)
	}
	return strings.Join(lines, "\n")
}

// Count writes "1 image" or "3 sandboxes".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "x"), strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// ShortList lists the first few names and counts the rest, to keep a sentence short.
func ShortList(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// ErrorOnOneLine writes an error on one line. An error from errors.Join has several.
func ErrorOnOneLine(err error) string {
	return strings.NewReplacer(":\n  ", ": ", "\n  ", "; ", "\n", "; ").Replace(strings.TrimSpace(err.Error()))
}

// URLWithoutSecrets returns an address without its user, password and query, any of which may be a secret.
func URLWithoutSecrets(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}
