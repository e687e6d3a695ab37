package storage

import (
	"path"
	"strings"
)

// inode identifies a file, whatever its names.
type inode struct{ device, number uint64 }

type fileType uint8

const (
	plain fileType = iota // A regular file or a symbolic link.
	directory
	special
)

// file is one name in a sandbox. It is kept small, since there may be millions.
type file struct {
	dir      *dir
	name     string
	inode    inode
	bytes    int64
	modified int64
	links    uint32
	kind     fileType
	// own is false of a file from the image, whose removal frees nothing.
	own bool
}

func (f *file) path() string { return path.Join(f.dir.path, f.name) }

type dir struct {
	path       string
	parent     *dir
	repository bool
	// hasHead and hasObjects together show a bare repository, whatever its name.
	hasHead, hasObjects bool
	spot                *spot
}

// spot is where a path stands among the categories.
type spot struct {
	category Category
	// place is the path at which the category starts.
	place string
	// item is what its size is listed under.
	item string
}

// tree is the files of a sandbox.
type tree struct {
	places places
	dirs   map[string]*dir
	// chunks grow without copying, which would double the peak of memory.
	chunks [][]file
}

func newTree(p places) *tree {
	return &tree{places: p, dirs: map[string]*dir{"/": {path: "/", spot: &spot{Other, "/", "/"}}}}
}

func (t *tree) dir(p string) *dir {
	d := t.dirs[p]
	if d == nil {
		p = strings.Clone(p)
		d = &dir{path: p, parent: t.dir(path.Dir(p)), repository: strings.HasSuffix(p, ".git")}
		t.dirs[p] = d
	}
	return d
}

func isRepositoryStore(name string) bool { return name == ".git" || name == ".hg" || name == ".jj" }

// add takes a clean, absolute path.
func (t *tree) add(p string, f file) {
	slash := strings.LastIndexByte(p, '/')
	f.dir, f.name = t.dir(p[:max(slash, 1)]), strings.Clone(p[slash+1:])
	f.dir.hasHead, f.dir.hasObjects = f.dir.hasHead || f.name == "HEAD", f.dir.hasObjects || f.name == "objects"
	if isRepositoryStore(f.name) || f.dir.hasHead && f.dir.hasObjects {
		f.dir.repository = true
	}
	const chunk = 4096
	if len(t.chunks) == 0 || len(t.chunks[len(t.chunks)-1]) == chunk {
		t.chunks = append(t.chunks, make([]file, 0, chunk))
	}
	t.chunks[len(t.chunks)-1] = append(t.chunks[len(t.chunks)-1], f)
}

// all yields each file with its spot. It is for a finished tree: a .git may be the last thing found in a directory.
func (t *tree) all(yield func(*file, spot) bool) {
	for _, chunk := range t.chunks {
		for i := range chunk {
			f := &chunk[i]
			var s spot
			if f.kind == directory {
				s = t.spotOf(t.dir(f.path()))
			} else {
				s = t.below(f.dir, strings.TrimSuffix(f.dir.path, "/")+"/"+f.name, false)
			}
			if !yield(f, s) {
				return
			}
		}
	}
}

func (t *tree) spotOf(d *dir) spot {
	if d.spot == nil {
		d.spot = new(t.below(d.parent, d.path, d.repository))
	}
	return *d.spot
}

func (t *tree) below(parent *dir, p string, repository bool) spot {
	s := t.spotOf(parent)
	if category, starts := t.places.at(p); starts {
		s = spot{category, p, p}
	} else if s.category != PackageStores && s.category != Repositories && (s.item == s.place || s.place == "/" && strings.Count(s.item, "/") < 2) {
		s.item = p
	}
	// A package store's checkouts are its own. Anywhere else, a repository may hold work that exists nowhere else.
	if repository && s.category != PackageStores && (s.category == Other || s.category.Cleanability() != None) {
		s = spot{Repositories, p, p}
	}
	return s
}
