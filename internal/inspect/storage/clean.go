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

// removePrelude defines the functions that a removal script calls. Each enters a directory and checks that it is
// really there before it removes anything. So a directory that has been replaced by a symbolic link is skipped.
const removePrelude = `enter() { cd -P -- "$1" 2>/dev/null && [ "$PWD" = "$1" ]; }
files() { enter "$1" && shift && rm -f -- "$@"; }
dirs() { enter "$1" && shift && rmdir -- "$@"; }
`

// Result is a plan that has been applied.
type Result struct {
	plan   *Plan
	isGone func(removal) bool
}

// Clean scans the sandbox again, and removes the planned files that may still be removed.
// It then scans once more, to see which of them are gone.
func (sc *Scanner) Clean(ctx context.Context, approved *Plan) (Result, error) {
	plan, err := sc.recheck(ctx, approved)
	if err != nil {
		return Result{}, err
	}
	// The removal is not interrupted, so that no package store is left half removed.
	_, err = engine.Do(engine.Slow(context.WithoutCancel(ctx)), func(ctx context.Context) (int, error) {
		return engine.Script{Text: "exec sh", User: rootUser, Stdin: plan.script()}.Run(ctx, sc.API, sc.Sandbox.ID)
	})
	if err != nil {
		return Result{}, fmt.Errorf("removing files: %w", err)
	}
	after, err := sc.Scan(ctx)
	if err != nil {
		return Result{}, fmt.Errorf("files were removed, but the result could not be checked: %w", err)
	}
	remaining := map[string]inode{}
	for f, where := range after.tree.all {
		if plan.cleans(where.category) {
			remaining[f.path()] = f.inode
		}
	}
	return Result{plan: plan, isGone: func(r removal) bool {
		current, exists := remaining[r.path()]
		return !after.TimedOut && (!exists || current != r.inode)
	}}, nil
}

// recheck makes a new plan from a new scan. It contains no file that was not in the approved plan.
func (sc *Scanner) recheck(ctx context.Context, approved *Plan) (*Plan, error) {
	paths := make(map[string]bool, len(approved.removals))
	for _, r := range approved.removals {
		paths[r.path()] = true
	}
	scan, err := sc.Scan(ctx)
	if err != nil {
		return nil, err
	}
	j, err := sc.newJudge(ctx, scan, approved.rules)
	if err != nil {
		return nil, err
	}
	j.approved = paths
	return j.plan(), nil
}

// script returns the shell script that applies the plan. Its commands are in one block,
// which the shell reads to the end before it starts. So a script that is cut short removes nothing.
func (p *Plan) script() *bytes.Buffer {
	script := bytes.NewBufferString(removePrelude + "{ :\n")
	files := make([]*file, len(p.removals))
	for i, r := range p.removals {
		files[i] = r.file
	}
	writeCalls(script, "files", files)
	writeCalls(script, "dirs", slices.Clone(p.dirs))
	script.WriteString("}\n")
	return script
}

// maxWordsPerCall keeps each command well below the system's limit on the length of arguments.
const maxWordsPerCall = 256

// writeCalls writes calls of a function from removePrelude, one directory at a time and the deepest first.
func writeCalls(script *bytes.Buffer, function string, files []*file) {
	slices.SortStableFunc(files, func(a, b *file) int { return strings.Compare(b.dir.path, a.dir.path) })
	for len(files) > 0 {
		parent := files[0].dir
		words := []string{function, parent.path}
		for len(files) > 0 && files[0].dir == parent && len(words) < maxWordsPerCall {
			words = append(words, files[0].name)
			files = files[1:]
		}
		script.WriteString(shellescape.QuoteCommand(words) + "\n")
	}
}
