package storage

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// removePrelude works from inside each directory, once it is sure to be in it: a directory
// that has been swapped for a link since the scan leads nowhere.
const removePrelude = `enter() { cd -P -- "$1" 2>/dev/null && [ "$PWD" = "$1" ]; }
files() { enter "$1" && shift && rm -f -- "$@"; }
dirs() { enter "$1" && shift && rmdir -- "$@"; }
`

// Clean judges a plan's files afresh, removes those that may still go, and looks again to see which did.
func (sc *Scanner) Clean(ctx context.Context, planned *Plan) ([]Outcome, error) {
	only := map[string]bool{}
	for _, d := range planned.doomed {
		only[d.path()] = true
	}
	scan, err := sc.Scan(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := sc.plan(ctx, scan, planned.rules, only)
	if err != nil {
		return nil, err
	}
	// The shell reads its whole script before it starts, and is not interrupted, so that no store is left half removed.
	_, err = engine.Do(engine.Slow(context.WithoutCancel(ctx)), func(ctx context.Context) (int, error) {
		return engine.Script{Text: "exec sh", User: "0", Stdin: plan.script()}.Run(ctx, sc.API, sc.Sandbox.ID)
	})
	if err != nil {
		return nil, fmt.Errorf("removing files: %w", err)
	}
	after, err := sc.Scan(ctx)
	if err != nil {
		return nil, fmt.Errorf("files were removed, but which is not known: %w", err)
	}
	left := map[string]inode{}
	for f, spot := range after.tree.all {
		if plan.outcomes[spot.category] != nil {
			left[f.path()] = f.inode
		}
	}
	return plan.tally(func(d doomed) bool {
		now, there := left[d.path()]
		return !after.TimedOut && (!there || now != d.inode)
	}), nil
}

func (p *Plan) script() *bytes.Buffer {
	script := bytes.NewBufferString(removePrelude + "{ :\n")
	files := make([]*file, len(p.doomed))
	for i, d := range p.doomed {
		files[i] = d.file
	}
	writeCalls(script, "files", files)
	writeCalls(script, "dirs", slices.Clone(p.emptied))
	script.WriteString("}\n")
	return script
}

// writeCalls writes a call for each directory, the deepest first.
func writeCalls(script *bytes.Buffer, function string, files []*file) {
	const perCall = 256
	slices.SortStableFunc(files, func(a, b *file) int { return strings.Compare(b.dir.path, a.dir.path) })
	for len(files) > 0 {
		words, parent := []string{function, files[0].dir.path}, files[0].dir
		for ; len(files) > 0 && files[0].dir == parent && len(words) < perCall; files = files[1:] {
			words = append(words, files[0].name)
		}
		script.WriteString(shellescape.QuoteCommand(words) + "\n")
	}
}
