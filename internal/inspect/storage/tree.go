package storage

import (
	"path"
	"slices"
	"strings"
)

// inode identifies a file's content. All the hard links to a file have the same one.
type inode struct{ device, number uint64 }

type fileType uint8

const (
	plain fileType = iota // A regular file or a symbolic link.
	directory
	special // A socket, a pipe or a device.
)

// file is one directory entry in a sandbox. It is kept small, because there may be millions.
type file struct {
	dir   *dir
	name  string
	inode inode
	bytes int64
	// modified is when the file last changed, in Unix seconds.
	modified int64
	links    uint32
	kind     fileType
	// own is true if the file is in the writable layer or a volume. Removing a file of the image frees nothing.
	own bool
}

func (f *file) path() string { return path.Join(f.dir.path, f.name) }

type dir struct {
	path         string
	parent       *dir
	isRepository bool
	// A directory that has both HEAD and objects is a bare git repository, whatever its name.
	hasHead, hasObjects bool
	// location is nil until it is first needed.
	location *location
}

// location says where a file belongs.
type location struct {
	category Category
	// place is the path that gave the file its category.
	place string
	// item is the path under which the file's size is listed.
	item string
}

// tree is the files of a sandbox.
type tree struct {
	places places
	dirs   map[string]*dir
	// chunks contain the files. A single slice would be copied as it grew, which doubles the peak use of memory.
	chunks [][]file
}

const filesPerChunk = 4096

func newTree(p places) *tree {
	root := &dir{path: "/", location: &location{category: Other, place: "/", item: "/"}}
	return &tree{places: p, dirs: map[string]*dir{"/": root}}
}

// dir returns the directory at a path, and adds it and its parents if they are new.
func (t *tree) dir(p string) *dir {
	d := t.dirs[p]
	if d == nil {
		p = strings.Clone(p)
		d = &dir{path: p, parent: t.dir(path.Dir(p)), isRepository: strings.HasSuffix(p, ".git")}
		t.dirs[p] = d
	}
	return d
}

func isRepositoryData(name string) bool { return name == ".git" || name == ".hg" || name == ".jj" }

// add records a file. Its path must be clean and absolute.
func (t *tree) add(p string, f file) {
	slash := strings.LastIndexByte(p, '/')
	f.dir, f.name = t.dir(p[:max(slash, 1)]), strings.Clone(p[slash+1:])
	f.dir.hasHead = f.dir.hasHead || f.name == "HEAD"
	f.dir.hasObjects = f.dir.hasObjects || f.name == "objects"
	if isRepositoryData(f.name) || f.dir.hasHead && f.dir.hasObjects {
		f.dir.isRepository = true
	}
	if t.empty() || len(t.chunks[len(t.chunks)-1]) == filesPerChunk {
		t.chunks = append(t.chunks, make([]file, 0, filesPerChunk))
	}
	last := len(t.chunks) - 1
	t.chunks[last] = append(t.chunks[last], f)
}

func (t *tree) empty() bool { return len(t.chunks) == 0 }

// all yields each file with its location. The tree must be complete, because locations are remembered,
// and the last file to be added could be the .git that makes its directory a repository.
func (t *tree) all(yield func(*file, location) bool) {
	for _, chunk := range t.chunks {
		for i := range chunk {
			if f := &chunk[i]; !yield(f, t.locateFile(f)) {
				return
			}
		}
	}
}

func (t *tree) locateFile(f *file) location {
	if f.kind == directory {
		return t.locateDir(t.dir(f.path()))
	}
	// This is faster than f.path, which also cleans the path.
	return t.locate(f.dir, strings.TrimSuffix(f.dir.path, "/")+"/"+f.name, false)
}

func (t *tree) locateDir(d *dir) location {
	if d.location == nil {
		d.location = new(t.locate(d.parent, d.path, d.isRepository))
	}
	return *d.location
}

// locatePath returns the location of any clean and absolute path, whether or not the tree has a file there.
func (t *tree) locatePath(p string) location {
	if d := t.dirs[p]; d != nil {
		return t.locateDir(d)
	}
	for t.dirs[path.Dir(p)] == nil {
		p = path.Dir(p)
	}
	return t.locate(t.dirs[path.Dir(p)], p, false)
}

// roots returns the paths at which a category starts, in order. They include the places that were not scanned.
func (t *tree) roots(category Category) []string {
	var roots []string
	for place, each := range t.places.exact {
		if each == category {
			roots = append(roots, place)
		}
	}
	for p, d := range t.dirs {
		if where := t.locateDir(d); where.category == category && where.place == p {
			roots = append(roots, p)
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}

// locate returns the location of the path p, which is directly inside parent.
func (t *tree) locate(parent *dir, p string, isRepository bool) location {
	l := t.locateDir(parent)
	if category, isPlace := t.places.at(p); isPlace {
		l = location{category: category, place: p, item: p}
	} else if l.listsChildren() {
		l.item = p
	}
	if isRepository && l.yieldsToRepository() {
		l = location{category: Repositories, place: p, item: p}
	}
	return l
}

// listsChildren reports whether each entry of a directory is listed as an item of its own.
// Items are one level below their place, or two below /. A package store or a repository is a single item.
func (l location) listsChildren() bool {
	if l.category == PackageStores || l.category == Repositories {
		return false
	}
	return l.item == l.place || l.place == "/" && strings.Count(l.item, "/") < 2
}

// yieldsToRepository reports whether a repository that is found here moves to the category Repositories.
// A repository may contain work that exists nowhere else, unless it is a package manager's download.
func (l location) yieldsToRepository() bool {
	return l.category == Other || l.category != PackageStores && l.category.Cleanability() != None
}
