package dockerfile

import (
	"bytes"
	"regexp"
	"slices"
)

// Replace returns the file's text, with each image that is a key of replacements changed to the key's value.
// Every line keeps its number, so that BuildKit's errors point to the right line of the user's file.
//
// BuildKit's named contexts could do this too, but Engine 20.10 does not have them,
// and with --pull they look for a local image in a registry.
func (f File) Replace(replacements map[string]string) []byte {
	lines := bytes.SplitAfter(f.Content, []byte("\n"))
	for _, m := range f.mentions {
		replacement, ok := replacements[m.image]
		if !ok {
			continue
		}
		// The pattern does not compile if the word is not valid UTF-8, and then it is not an image's name.
		pattern, err := m.pattern()
		if err != nil {
			continue
		}
		for i := m.firstLine - 1; i < min(m.lastLine, len(lines)); i++ {
			isComment := bytes.HasPrefix(bytes.TrimSpace(lines[i]), []byte("#"))
			if at := pattern.FindSubmatchIndex(lines[i]); at != nil && !isComment {
				lines[i] = slices.Concat(lines[i][:at[2]], []byte(replacement), lines[i][at[3]:])
				break
			}
		}
	}
	return bytes.Join(lines, nil)
}

// pattern finds the word within a line, as its first group. BuildKit's parser records lines but not columns.
func (m mention) pattern() (*regexp.Regexp, error) {
	// Either of these can be the escape character, which continues an instruction on the next line.
	const escapes = `\\` + "`"
	before, after := `(?:^|\s)`, `(?:[\s`+escapes+`]|$)`
	if m.inFlag {
		before, after = `(?i:from)=["']?`, `(?:[\s,"'`+escapes+`]|$)`
	}
	return regexp.Compile(before + "(" + regexp.QuoteMeta(m.written) + ")" + after)
}
