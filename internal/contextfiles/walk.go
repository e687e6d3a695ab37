package contextfiles

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// walker reads directories in parallel. BuildKit's own walk would choose the same files, but takes several times as long.
type walker struct {
	root string
	// filters is a pool. A filter serves one directory at a time, so their number also bounds the open files.
	filters chan filter
	fail    context.CancelCauseFunc
	running sync.WaitGroup
}

// directory is a directory that may hold selected files.
type directory struct {
	path    string
	match   match
	entries Listing
	// below holds the directories among entries, by their index.
	below map[int]*directory
}

func walk(ctx context.Context, s Selection) (Listing, error) {
	includes, excludes, err := s.patterns()
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := &walker{root: s.Dir, fail: fail, filters: make(chan filter, runtime.GOMAXPROCS(0))}
	for range cap(w.filters) {
		f, err := newFilter(includes, excludes)
		if err != nil {
			return nil, err
		}
		w.filters <- f
	}
	top := &directory{match: match{included: verdict{matches: len(includes) == 0}}}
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
		// BuildKit too passes over a directory that it may not read, if it would only have looked for exceptions there.
		if err := w.read(ctx, d, f); err != nil && (d.path == "" || d.match.selected() || !errors.Is(err, fs.ErrPermission)) {
			w.fail(err)
		}
	})
}

func (w *walker) read(ctx context.Context, d *directory, f filter) error {
	dir, err := os.Open(filepath.Join(w.root, d.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	infos, err := dir.Readdir(-1)
	if err != nil {
		return err
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	d.entries, d.below = make(Listing, 0, len(infos)), map[int]*directory{}
	for _, info := range infos {
		path := d.path + info.Name()
		m, err := f.match(path, d.match)
		switch {
		case err != nil:
			return err
		case info.IsDir() && f.mayHoldSelected(path, m):
			child := &directory{path: path + "/", match: m}
			d.below[len(d.entries)] = child
			d.entries = append(d.entries, File{Path: path, Mode: info.Mode()})
			w.start(ctx, child)
		case m.selected():
			d.entries = append(d.entries, File{Path: path, Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().UnixNano(), Changed: changeTime(info)})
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
		if files = d.below[i].appendTo(files); len(files) == before && !d.below[i].match.selected() {
			files = files[:before-1]
		}
	}
	return files
}
