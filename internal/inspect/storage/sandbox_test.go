package storage

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/sandbox"
)

// testingT is what *testing.T and *rapid.T have in common.
type testingT interface {
	assert.TestingT
	Context() context.Context
}

const (
	project = "shop"
	day     = 24 * time.Hour
	// fileSize is the size of every file in a fakeSandbox.
	fileSize = 4096
)

// fakeFile is by default a regular file that the sandbox wrote a day ago.
type fakeFile struct {
	// mode is the type of the file, such as typeDirectory.
	mode                   int
	young, fromImage, open bool
	// unpacked is a file that was just created, with an old modification time.
	unpacked bool
	// inode is the same for the hard links to one file.
	inode, links int
	// target makes the file a symbolic link.
	target string
}

type fakeFiles map[string]fakeFile

// fakeSandbox is a sandbox on an engine in memory. It answers the package's scripts from its fields.
type fakeSandbox struct {
	*dockertest.Engine

	files fakeFiles
	// links maps the paths of symbolic links to their targets.
	links        map[string]string
	kernelMounts []string
	// workdirs are the working directories of the processes that are not root's.
	workdirs []string
	// searched are the file systems that were searched for links.
	searched []string
	paths    map[string]Category
	// stderr is printed by each listing.
	stderr string
	// scripts replaces the answers to some scripts.
	scripts map[string]func(dockertest.Exec) int
	// undeletable is a file that survives its removal.
	undeletable string
	removedDirs []string
	inodes      map[string]int
}

func newFakeSandbox(spec dockertest.Container, files fakeFiles) *fakeSandbox {
	s := &fakeSandbox{
		Engine: dockertest.New(), files: fakeFiles{"/bin/sh": {fromImage: true}},
		scripts: map[string]func(dockertest.Exec) int{}, inodes: map[string]int{},
	}
	maps.Copy(s.files, files)
	spec.Name, spec.Created = "box", time.Now().Add(-10*day)
	if spec.Labels == nil {
		spec.Labels = map[string]string{sandbox.LabelProject: project}
	}
	s.AddContainer(spec)
	s.OnExec(s.play)
	return s
}

func withMounts(binds ...string) (spec dockertest.Container) {
	spec.HostConfig.Binds = binds
	return spec
}

// prints returns a script that prints some text and exits with a code.
func prints(text string, code int) func(dockertest.Exec) int {
	return func(exec dockertest.Exec) int {
		fmt.Fprint(exec.Stdout, text)
		return code
	}
}

func (s *fakeSandbox) play(exec dockertest.Exec) int {
	script, args := exec.Cmd[2], exec.Cmd[4:]
	if replacement := s.scripts[script]; replacement != nil {
		return replacement(exec)
	}
	var out strings.Builder
	switch script {
	case resolveScript:
		for _, p := range slices.Concat(args, []string{"/"}, s.kernelMounts) {
			out.WriteString(cmp.Or(s.links[p], p) + "\x00")
		}
	case placesScript:
		for _, arg := range args {
			if category, place, _ := strings.Cut(arg, ":"); s.links[place] != "" {
				out.WriteString(category + ":" + s.links[place] + "\x00")
			}
		}
	case listScript:
		s.list(&out, args)
		fmt.Fprint(exec.Stderr, s.stderr)
	case ownersScript:
		out.WriteString("1 0:0\n7 1000:1000\n")
	case openScript:
		// The files are open in process 7, which only its own user can look into.
		if exec.User == "1000:1000" && slices.Contains(args, "7") {
			s.listInUse(&out)
		}
	case linksScript:
		s.listLinks(&out, args)
	default:
		s.remove(exec.Stdin)
	}
	fmt.Fprint(exec.Stdout, out.String())
	return 0
}

func (s *fakeSandbox) listInUse(out io.Writer) {
	for _, dir := range s.workdirs {
		fmt.Fprintf(out, "\x007 %s\x00", dir)
	}
	for p, f := range s.files {
		if f.open {
			fmt.Fprintln(out, s.inodeOf(p))
		}
	}
}

// listLinks stays on the file systems that it is given, as find -xdev does.
func (s *fakeSandbox) listLinks(out io.Writer, fileSystems []string) {
	s.searched = append(s.searched, fileSystems...)
	points := append([]string{"/"}, s.kernelMounts...)
	for _, m := range s.Container("box").Mounts {
		points = append(points, m.Destination)
	}
	for p, f := range s.files {
		point := p
		for !slices.Contains(points, point) {
			point = path.Dir(point)
		}
		if f.target != "" && slices.Contains(fileSystems, point) {
			fmt.Fprintf(out, "%s\x00%s\n\x00", p, f.target)
		}
	}
}

func (s *fakeSandbox) inodeOf(p string) int {
	if s.inodes[p] == 0 {
		s.inodes[p] = 1000 + len(s.inodes)
	}
	return cmp.Or(s.files[p].inode, s.inodes[p])
}

// list prints every file, even those on the host's mounts, and the directories above them.
func (s *fakeSandbox) list(out io.Writer, roots []string) {
	all := maps.Clone(s.files)
	for p := range s.files {
		for p != "/" {
			p = path.Dir(p)
			if _, listed := all[p]; !listed {
				all[p] = fakeFile{mode: typeDirectory}
			}
		}
	}
	paths := slices.Sorted(maps.Keys(all))
	for _, root := range roots {
		if _, exists := all[root]; exists {
			paths = append(paths, root)
		}
	}
	for _, p := range paths {
		f := all[p]
		modified, changed := day, day
		switch {
		case f.fromImage:
			modified, changed = 100*day, 100*day
		case f.young:
			modified, changed = time.Minute, time.Minute
		case f.unpacked:
			modified, changed = 100*day, time.Minute
		}
		blocks := fileSize / blockSize
		if f.mode == typeDirectory {
			blocks = 0
		}
		fmt.Fprintf(out, "1 %d %d %d %x %d %d /.%s\n", s.inodeOf(p), cmp.Or(f.links, 1), blocks,
			cmp.Or(f.mode, typeRegular), time.Now().Add(-modified).Unix(), time.Now().Add(-changed).Unix(), p)
	}
}

// remove plays a removal script whose names need no quotes.
func (s *fakeSandbox) remove(script io.Reader) {
	text, _ := io.ReadAll(script)
	for line := range strings.Lines(strings.TrimPrefix(string(text), removePrelude)) {
		words := strings.Fields(line)
		for _, name := range words[min(2, len(words)):] {
			if p := path.Join(words[1], name); words[0] == "dirs" {
				s.removedDirs = append(s.removedDirs, p)
			} else if p != s.undeletable {
				delete(s.files, p)
			}
		}
	}
}

func (s *fakeSandbox) scanner(t testingT) (*Scanner, engine.Host) {
	box, host, err := containers.Find(t.Context(), s, project, "box")
	assert.NilError(t, err)
	return NewScanner(s, box, project, s.paths), host
}

// tryPlan plans with a min-age of an hour. With no categories, it cleans the safe ones.
func (s *fakeSandbox) tryPlan(t testingT, categories ...Category) (*Plan, error) {
	if len(categories) == 0 {
		categories = CategoriesOf(Safe)
	}
	scanner, host := s.scanner(t)
	return scanner.PlanClean(t.Context(), host, categories, time.Hour)
}

func (s *fakeSandbox) plan(t testingT, categories ...Category) *Plan {
	plan, err := s.tryPlan(t, categories...)
	assert.NilError(t, err)
	return plan
}

func plannedPaths(plan *Plan) []string {
	var paths []string
	for _, r := range plan.removals {
		paths = append(paths, r.path())
	}
	return paths
}

func keptBecause(outcomes []Outcome) map[string]int {
	all := map[string]int{}
	for _, outcome := range outcomes {
		for reason, count := range outcome.KeptBecause {
			all[reason] += count
		}
	}
	return all
}
