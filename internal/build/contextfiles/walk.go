package contextfiles

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"sync"
)

// walker reads directories in parallel. BuildKit's own walk chooses the same files, but takes several times as long.
type walker struct {
	root string
	// filters is a pool. Reading a directory takes one filter from it, so its size also limits the open files.
	filters chan filter
	fail    context.CancelCauseFunc
	running sync.WaitGroup
}

// directory is a directory that may contain selected files.
type directory struct {
	path    string
	match   match
	entries Listing
	// below maps the index of each entry that is a directory to that directory.
	below map[int]*directory
}

func walk(ctx context.Context, s Selection) (Listing, error) {
	includes, excludes, err := s.patterns()
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// One core is left free. Otherwise each answer from the engine would wait for a core, and "run" would start late.
	w := &walker{root: s.Dir, fail: fail, filters: make(chan filter, max(1, runtime.GOMAXPROCS(0)-1))}
	for range cap(w.filters) {
		f, err := newFilter(includes, excludes)
		if err != nil {
			return nil, err
		}
		w.filters <- f
	}
	top := &directory{match: match{included: patternResult{matches: len(includes) == 0}}}
	w.start(ctx, top)
	w.running.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return top.appendTo(make(Listing, 0, top.count())), nil
}

func (w *walker) start(ctx context.Context, d *directory) {
	w.running.Go(func() {
		f := <-w.filters
		defer func() { w.filters <- f }()
		if ctx.Err() != nil {
			return
		}
		err := w.read(ctx, d, f)
		// Like BuildKit, skip a directory that we have no permission to read, unless it is selected itself.
		skip := errors.Is(err, fs.ErrPermission) && d.path != "" && !d.match.selected()
		if err != nil && !skip {
			w.fail(err)
		}
	})
}

func (w *walker) read(ctx context.Context, d *directory, f filter) error {
	all, err := readDir(filepath.Join(w.root, d.path), d.path)
	if err != nil {
		return err
	}
	d.entries, d.below = all[:0], map[int]*directory{}
	for _, file := range all {
		m, err := f.match(file.Path, d.match)
		switch {
		case err != nil:
			return err
		case file.Mode.IsDir() && f.mayContainSelected(file.Path, m):
			child := &directory{path: file.Path + "/", match: m}
			d.below[len(d.entries)] = child
			d.entries = append(d.entries, File{Path: file.Path, Mode: file.Mode})
			w.start(ctx, child)
		case m.selected():
			d.entries = append(d.entries, file)
		}
	}
	return nil
}

func (d *directory) count() int {
	n := len(d.entries)
	for _, child := range d.below {
		n += child.count()
	}
	return n
}

// appendTo leaves out a directory that is not selected itself, unless something in it is.
func (d *directory) appendTo(files Listing) Listing {
	for i, entry := range d.entries {
		files = append(files, entry)
		if !entry.Mode.IsDir() {
			continue
		}
		before := len(files)
		files = d.below[i].appendTo(files)
		if len(files) == before && !d.below[i].match.selected() {
			files = files[:before-1]
		}
	}
	return files
}
