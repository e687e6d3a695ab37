// Package dockerfile finds the images that a Dockerfile builds on, and replaces them with other images.
package dockerfile

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// File is a Dockerfile.
type File struct {
	Content  []byte
	mentions []mention
}

// mention is one place where FROM, COPY --from or RUN --mount names an image.
type mention struct {
	image string
	// written is the word as it stands in the file, before ARGs are expanded.
	written string
	inFlag  bool
	// firstLine and lastLine are the lines of the instruction, counted from 1.
	firstLine, lastLine int
}

// automaticArgs are the ARGs that BuildKit sets by itself.
var automaticArgs = []string{
	"BUILDPLATFORM", "BUILDOS", "BUILDOSVERSION", "BUILDARCH", "BUILDVARIANT",
	"TARGETPLATFORM", "TARGETOS", "TARGETOSVERSION", "TARGETARCH", "TARGETVARIANT", "TARGETSTAGE",
}

// automaticValue stands for the value of an automatic ARG, which only BuildKit knows.
// An image whose name depends on one is not listed.
const automaticValue = "<automatic>"

// Parse reads a Dockerfile with the given build arguments. A file that cannot be parsed has no images
// and is not an error: it may be written for another frontend, and if not, BuildKit explains the mistake better.
func Parse(content []byte, args map[string]string) File {
	parsed, err := parser.Parse(bytes.NewReader(content))
	if err != nil {
		return File{Content: content}
	}
	r := reader{lexer: shell.NewLex(parsed.EscapeToken), args: args}
	for _, name := range automaticArgs {
		r.globalArgs = append(r.globalArgs, name+"="+cmp.Or(args[name], automaticValue))
	}
	// instructions.Parse would refuse the whole file for one instruction or flag of another frontend.
	for _, node := range parsed.AST.Children {
		switch strings.ToLower(node.Value) {
		case command.Arg:
			r.readArg(node)
		case command.From:
			r.readFrom(node)
		default:
			r.readFlags(node)
		}
	}
	return File{Content: content, mentions: slices.DeleteFunc(r.mentions, r.namesNoImage)}
}

// reader collects what Parse has found so far.
type reader struct {
	lexer *shell.Lex
	args  map[string]string
	// globalArgs are the ARGs before the first FROM, each as NAME=VALUE. Only these can be used in a FROM.
	globalArgs []string
	// stages has the name of each stage in lower case. It is empty for a stage without a name.
	stages   []string
	mentions []mention
}

func (r *reader) readArg(node *parser.Node) {
	declared, ok := parseAs[*instructions.ArgCommand](parser.Node{Value: command.Arg, Next: node.Next})
	if !ok || len(r.stages) > 0 {
		return
	}
	for _, arg := range declared.Args {
		if value, given := r.args[arg.Key]; given {
			r.globalArgs = append(r.globalArgs, arg.Key+"="+value)
		} else if arg.Value != nil {
			r.globalArgs = append(r.globalArgs, arg.Key+"="+r.expand(*arg.Value))
		}
	}
}

func (r *reader) readFrom(node *parser.Node) {
	if node.Next == nil {
		return
	}
	stage, ok := parseAs[*instructions.Stage](parser.Node{Value: command.From, Next: node.Next})
	if !ok {
		// Another frontend may allow other words after the image.
		stage = &instructions.Stage{BaseName: node.Next.Value}
	}
	if image := r.expand(stage.BaseName); image != "scratch" && !r.isStage(image) {
		r.add(node, mention{image: image, written: stage.BaseName})
	}
	r.stages = append(r.stages, stage.Name)
}

// readFlags looks at every instruction, because another frontend may allow these flags on more than COPY and RUN.
func (r *reader) readFlags(node *parser.Node) {
	for _, flag := range node.Flags {
		if image, ok := strings.CutPrefix(flag, "--from="); ok {
			r.add(node, mention{image: image, written: image, inFlag: true})
			continue
		}
		run, ok := parseAs[*instructions.RunCommand](parser.Node{Value: command.Run, Flags: []string{flag}})
		if !ok {
			continue
		}
		for _, mount := range instructions.GetMounts(run) {
			r.add(node, mention{image: mount.From, written: mount.From, inFlag: true})
		}
	}
}

// parseAs has BuildKit parse an instruction. Callers pass only the part that they need,
// so that an unknown flag elsewhere in the instruction does no harm.
func parseAs[T *instructions.ArgCommand | *instructions.Stage | *instructions.RunCommand](node parser.Node) (T, bool) {
	parsed, err := instructions.ParseInstruction(&node)
	instruction, ok := parsed.(T)
	return instruction, ok && err == nil
}

func (r *reader) add(node *parser.Node, m mention) {
	m.firstLine, m.lastLine = node.StartLine, node.EndLine
	r.mentions = append(r.mentions, m)
}

func (r *reader) expand(word string) string {
	expanded, _, _ := r.lexer.ProcessWord(word, shell.EnvsFromSlice(r.globalArgs))
	return expanded
}

func (r *reader) isStage(name string) bool { return slices.Contains(r.stages, strings.ToLower(name)) }

// namesNoImage must be called after the whole file is read. Unlike FROM, a flag may name a later stage.
func (r *reader) namesNoImage(m mention) bool {
	if m.image == "" || strings.Contains(m.image, automaticValue) {
		return true
	}
	_, err := strconv.Atoi(m.image)
	isStageNumber := err == nil
	return m.inFlag && (isStageNumber || r.isStage(m.image))
}

// NamesItsFrontend reports whether the file has a "# syntax=" line.
func (f File) NamesItsFrontend() bool {
	_, _, _, found := parser.DetectSyntax(f.Content)
	return found
}

// Images lists the images that the file mentions, each once. The file's own stages are not listed.
func (f File) Images() []string {
	var images []string
	for _, m := range f.mentions {
		if !slices.Contains(images, m.image) {
			images = append(images, m.image)
		}
	}
	return images
}
