package text

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// The errors in this file have no subject, so that a caller can put "the key" or "the role" in front.
// They never quote the text, which may be a secret.

// CheckName refuses a name that looks like another name but is not equal to it.
// Word processors, chat programs and web pages put such characters into the text that people copy.
func CheckName(name string) error {
	return cmp.Or(CheckVisible(name), CheckUnquoted(name), checkDashes(name), checkLetters(name))
}

// CheckVisible refuses characters that cannot be seen, or cannot be told from an ordinary space.
func CheckVisible(s string) error {
	var previous rune
	for _, r := range s {
		switch {
		case r == unicode.ReplacementChar:
			return errors.New("has a character that is not valid UTF-8: save or type it as UTF-8")
		case previous > unicode.MaxASCII && isPartOfSpelling(r):
		case r == '\u00a0' || r == '\u202f':
			return fmt.Errorf("has a no-break space (%U): use an ordinary space, or none", r)
		case r != ' ' && unicode.Is(unicode.Zs, r):
			return fmt.Errorf("has an unusual space (%U): use an ordinary space, or none", r)
		case Unsafe(r):
			return fmt.Errorf("has a control character (%U): remove it", r)
		case unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			return fmt.Errorf("has an invisible character (%U): remove it", r)
		}
		previous = r
	}
	return nil
}

// isPartOfSpelling reports whether r is a blank character that Persian, Japanese or emoji need after their own ones.
func isPartOfSpelling(r rune) bool {
	return r == '\u3000' || unicode.In(r, unicode.Join_Control, unicode.Variation_Selector)
}

func isQuote(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) || r == '`' || r == '´' }

// CheckUnquoted refuses text in quotes that YAML or a shell did not take off, and text with a stray quote at one end.
// An apostrophe or a quoted word inside the text is allowed.
func CheckUnquoted(s string) error {
	quote, _ := utf8.DecodeRuneInString(s)
	if !isQuote(quote) {
		last, size := utf8.DecodeLastRuneInString(s)
		if !isQuote(last) || strings.ContainsFunc(s[:len(s)-size], isQuote) {
			return nil
		}
		quote = last
	}
	if quote > unicode.MaxASCII {
		return fmt.Errorf("has typographic quotes (%c): use plain ones, or none", quote)
	}
	return fmt.Errorf("has a quote (%c) as a part of its text: remove it", quote)
}

// IsTypographicDash reports whether r is one of the dashes that word processors put in place of - and --.
func IsTypographicDash(r rune) bool { return r >= '\u2010' && r <= '\u2015' || r == '\u2212' }

// checkDashes refuses a dash that stands for a hyphen. One with a space on each side is punctuation.
func checkDashes(name string) error {
	for word := range strings.FieldsSeq(name) {
		for _, r := range word {
			if IsTypographicDash(r) && (word != string(r) || strings.HasPrefix(name, word)) {
				return fmt.Errorf("has a typographic dash (%U): use a plain -", r)
			}
		}
	}
	return nil
}

var (
	cyrillicInLatinWord = lazy.Regexp(`[A-Za-z]\p{Cyrillic}|\p{Cyrillic}[A-Za-z]`)
	wideLatinLetter     = lazy.Regexp(`[Ａ-Ｚａ-ｚ]`)
	eastAsianLetter     = lazy.Regexp(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]`)
)

// checkLetters refuses a Latin name that was typed, in part or whole, with the keyboard set to another language.
func checkLetters(name string) error {
	switch {
	case cyrillicInLatinWord().MatchString(name):
		return errors.New("mixes Latin and Cyrillic letters in one word: type it again in one alphabet")
	case wideLatinLetter().MatchString(name) && !eastAsianLetter().MatchString(name):
		return errors.New("has full-width letters: use ordinary ones")
	}
	return nil
}
