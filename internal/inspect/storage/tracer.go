package storage

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// tracer follows links as the kernel would, but from a list of them.
type tracer struct {
	scan *Scan
	// links are sorted by path, so the links in one directory are next to each other.
	links []link
	// denied are the directories whose links are not known.
	denied []string
	needed neededPaths
	// pending are the links that still have to be followed, and queued has the paths of all that ever were.
	pending []pendingLink
	queued  map[string]bool
	// reached are the file systems whose links could change the result.
	reached map[string]bool
}

type pendingLink struct {
	link

	// summary is the reason that the link's target gets.
	summary string
}

// traceLinks returns the needed paths, and the file systems whose links it must have been given for them to be right.
// The result is incomplete if ctx ends. A sandbox could otherwise keep the client busy with very long links.
func traceLinks(
	ctx context.Context, scan *Scan, workdirs []processDir, found linkListing,
) (needed neededPaths, reached []string) {
	t := &tracer{
		scan: scan, denied: found.denied, needed: neededPaths{}, queued: map[string]bool{}, reached: map[string]bool{},
		links: slices.SortedFunc(slices.Values(found.links), func(a, b link) int { return strings.Compare(a.path, b.path) }),
	}
	for _, dir := range scan.tree.roots(Workspace) {
		t.startIn(dir, keptLinkedWorkspace)
	}
	for _, dir := range scan.tree.roots(Repositories) {
		t.startIn(dir, keptLinkedRepository)
	}
	for _, m := range scan.mounts {
		// A link to a sandbox's own files is made in that sandbox, so a read-only mount is unlikely to have one.
		if m.writable && !m.isVolume() {
			t.startIn(m.path, keptLinkedMount)
		}
	}
	for _, w := range workdirs {
		if item, isCleanable := t.cleanableItem(w.path); isCleanable {
			t.keep(item, reason{keptWorkdir, fmt.Sprintf("process %s works in %s", w.pid, w.path)}, keptLinkedWorkdir)
		} else if w.path != "/" {
			t.startIn(w.path, keptLinkedWorkdir)
		}
	}
	for i := 0; i < len(t.pending); i++ {
		t.follow(ctx, t.pending[i])
	}
	return t.needed, slices.Sorted(maps.Keys(t.reached))
}

// startIn queues the links in a directory. It skips those that may be cleaned themselves,
// such as the links in ~/.npm when the workspace is the home directory.
func (t *tracer) startIn(dir, summary string) {
	for _, l := range t.linksIn(dir) {
		m := t.scan.mountOf(l.path)
		if _, isCleanable := t.cleanableItem(l.path); !isCleanable || m != nil && !m.isVolume() {
			t.queue(l, summary)
		}
	}
}

func (t *tracer) queue(l link, summary string) {
	if !t.queued[l.path] {
		t.queued[l.path] = true
		t.pending = append(t.pending, pendingLink{l, summary})
	}
}

// keep marks a path as needed. What the links in it lead to is then needed too, for the reason linkSummary.
func (t *tracer) keep(p string, why reason, linkSummary string) {
	if _, isKnown := t.needed[p]; isKnown {
		return
	}
	t.needed[p] = why
	for _, l := range t.linksIn(p) {
		t.queue(l, linkSummary)
	}
}

// cleanableItem returns the item that a path is in, such as /tmp/build for /tmp/build/src, or else the path itself.
// An item stays as a whole, because a program in /tmp/venv/bin is of no use without /tmp/venv/lib.
func (t *tracer) cleanableItem(p string) (item string, isCleanable bool) {
	where := t.scan.tree.locatePath(p)
	if where.category.Cleanability() == None {
		return p, false
	}
	return where.item, true
}

// maxHops is how many links Linux follows in one path before it takes them for a loop.
const maxHops = 40

// follow keeps a link's target, and everything on the way there without which the link would break.
func (t *tracer) follow(ctx context.Context, l pendingLink) {
	why := reason{l.summary, l.path + " -> " + l.target}
	keepItem := func(p string) {
		item, _ := t.cleanableItem(p)
		t.keep(item, why, l.summary)
	}
	current, names := l.steps()
	for hops := 0; len(names) > 0 && hops < maxHops && ctx.Err() == nil; {
		name := names[0]
		names = names[1:]
		if name == ".." {
			// The way out of a directory exists only while the directory does. A place itself is never removed.
			if where := t.scan.tree.locatePath(current); where.category.Cleanability() != None && where.place != current {
				keepItem(current)
			}
		}
		current = path.Join(current, name)
		if i, isLink := t.search(current); isLink {
			keepItem(current)
			dir, first := t.links[i].steps()
			current, names, hops = dir, append(first, names...), hops+1
		}
		if len(names) == 0 {
			keepItem(current)
		}
	}
}

// steps returns the directory in which the way to a link's target starts, and the names along it.
func (l link) steps() (dir string, names []string) {
	if path.IsAbs(l.target) {
		return "/", strings.Split(l.target, "/")
	}
	return path.Dir(l.path), strings.Split(l.target, "/")
}

// search returns the index that a link at a path has, or would have.
func (t *tracer) search(p string) (index int, isLink bool) {
	t.reach(t.scan.fileSystemOf(p))
	t.keepAllIfDenied(func(denied string) bool { return within(p, denied) && p != denied })
	return slices.BinarySearchFunc(t.links, p, func(l link, p string) int { return strings.Compare(l.path, p) })
}

// linksIn returns the links below a directory, and the one at its path if it is a link itself.
func (t *tracer) linksIn(dir string) []link {
	var found []link
	if i, isLink := t.search(dir); isLink {
		found = append(found, t.links[i])
	}
	prefix := strings.TrimSuffix(dir, "/") + "/"
	t.keepAllIfDenied(func(denied string) bool { return strings.HasPrefix(denied, prefix) })
	for _, fileSystem := range t.scan.fileSystems {
		if strings.HasPrefix(fileSystem, prefix) {
			t.reach(fileSystem)
		}
	}
	for i, _ := t.search(prefix); i < len(t.links) && strings.HasPrefix(t.links[i].path, prefix); i++ {
		found = append(found, t.links[i])
	}
	return found
}

// keepAllIfDenied keeps every file if a directory that matters cannot be read, since its links could lead anywhere.
func (t *tracer) keepAllIfDenied(matters func(denied string) bool) {
	if i := slices.IndexFunc(t.denied, matters); i >= 0 {
		t.needed["/"] = reason{keptLinksUnread, "root in the sandbox may not read " + t.denied[i]}
	}
}

// reach ignores the kernel's own file systems. Their links differ for each process, and root may not read them all.
func (t *tracer) reach(fileSystem string) {
	if !within(fileSystem, "/proc") && !within(fileSystem, "/sys") {
		t.reached[fileSystem] = true
	}
}
