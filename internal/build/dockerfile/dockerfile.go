// Package dockerfile finds the images that a Dockerfile builds on, and points them elsewhere.
package dockerfile

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// File is a Dockerfile.
type File struct {
	Content []byte
	uses    []use
}

// use is one mention of an image in FROM, COPY --from or RUN --mount.
type use struct {
	image string
	// written is the word in the file, before ARGs are expanded.
	written     string
	inFlag      bool
	first, last int
}

// builderKnows stands for an ARG that BuildKit sets by itself. An image that depends on one is left to BuildKit.
const builderKnows = "<automatic>"

// Parse reads a Dockerfile with the build's arguments. A file that does not parse
// has no images: it may be for another frontend, and BuildKit reports errors better.
func Parse(content []byte, args map[string]string) File {
	file := File{Content: content}
	parsed, err := parser.Parse(bytes.NewReader(content))
	if err != nil {
		return file
	}
	lexer := shell.NewLex(parsed.EscapeToken)
	var globals, stages []string
	for _, name := range strings.Fields("BUILDPLATFORM BUILDOS BUILDOSVERSION BUILDARCH BUILDVARIANT TARGETPLATFORM TARGETOS TARGETOSVERSION TARGETARCH TARGETVARIANT TARGETSTAGE") {
		globals = append(globals, name+"="+cmp.Or(args[name], builderKnows))
	}
	expand := func(word string) string {
		expanded, _, _ := lexer.ProcessWord(word, shell.EnvsFromSlice(globals))
		return expanded
	}
	inStage := false
	for _, node := range parsed.AST.Children {
		words := wordsOf(node)
		switch instruction := strings.ToLower(node.Value); {
		case instruction == command.Arg && !inStage:
			for _, word := range words {
				name, fallback, hasDefault := strings.Cut(word, "=")
				if value, given := args[name]; given {
					globals = append(globals, name+"="+value)
				} else if hasDefault {
					globals = append(globals, name+"="+expand(fallback))
				}
			}
		case instruction == command.From && len(words) > 0:
			inStage = true
			if image := expand(words[0]); image != "scratch" && !slices.Contains(stages, strings.ToLower(image)) {
				file.uses = append(file.uses, use{image: image, written: words[0], first: node.StartLine, last: node.EndLine})
			}
			if len(words) == 3 {
				stages = append(stages, strings.ToLower(words[2]))
			}
		default:
			file.uses = append(file.uses, flagUses(node)...)
		}
	}
	// Unlike FROM, a flag may name a stage that comes later, or give its number.
	file.uses = slices.DeleteFunc(file.uses, func(u use) bool {
		_, notNumber := strconv.Atoi(u.image)
		return u.image == "" || strings.Contains(u.image, builderKnows) || u.inFlag && (notNumber == nil || slices.Contains(stages, strings.ToLower(u.image)))
	})
	return file
}

func wordsOf(node *parser.Node) []string {
	var words []string
	for n := node.Next; n != nil; n = n.Next {
		words = append(words, n.Value)
	}
	return words
}

func flagUses(node *parser.Node) []use {
	var uses []use
	for _, flag := range node.Flags {
		for option := range strings.SplitSeq(strings.TrimPrefix(strings.TrimPrefix(flag, "--"), "mount="), ",") {
			if image, ok := strings.CutPrefix(option, "from="); ok {
				uses = append(uses, use{image: image, written: image, inFlag: true, first: node.StartLine, last: node.EndLine})
			}
		}
	}
	return uses
}

// NamesItsFrontend reports whether the file has a "# syntax=" line.
func (f File) NamesItsFrontend() bool {
	_, _, _, found := parser.DetectSyntax(f.Content)
	return found
}

// Images lists the images that the file mentions, each once, without its own stages.
func (f File) Images() []string {
	var images []string
	for _, u := range f.uses {
		if !slices.Contains(images, u.image) {
			images = append(images, u.image)
		}
	}
	return images
}

// Replace returns the file with some images changed for others. Every line keeps its number.
//
// BuildKit's named contexts would do this too, but Engine 20.10 has none,
// and with --pull they look for a local image in a registry.
func (f File) Replace(images map[string]string) []byte {
	lines := bytes.SplitAfter(f.Content, []byte("\n"))
	for _, u := range f.uses {
		replacement, ok := images[u.image]
		if !ok {
			continue
		}
		before, after := `(?:^|\s)`, `(?:[\s\\`+"`"+`]|$)`
		if u.inFlag {
			before, after = `from=["']?`, `(?:[\s,"'\\`+"`"+`]|$)`
		}
		word, err := regexp.Compile(before + "(" + regexp.QuoteMeta(u.written) + ")" + after)
		if err != nil {
			continue
		}
		for i := u.first - 1; i < min(u.last, len(lines)); i++ {
			isComment := bytes.HasPrefix(bytes.TrimSpace(lines[i]), []byte("#"))
			if at := word.FindSubmatchIndex(lines[i]); at != nil && !isComment {
				lines[i] = slices.Concat(lines[i][:at[2]], []byte(replacement), lines[i][at[3]:])
				break
			}
		}
	}
	return bytes.Join(lines, nil)
}
