package workspace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
	"github.com/docker-harness/docker-harness/sandbox"
)

// The scripts print fields that each end with a NUL. A sandbox can influence all of them, so each is checked here.
//
//	repository PATH ... end      one repository, with these keys in between:
//	  tip COMMIT NAME            a line of work. The main one has an empty name.
//	  file NAME SIZE             followed by that many bytes
//	  KEY VALUE                  a fact, which setFact reads
//	done                         the end of the report

// The limits on the work of one sandbox.
const (
	MaxBytes        = 512 << 20
	maxRepositories = 1000
	maxTips         = 1000
	maxFieldBytes   = 16 << 10
	maxFields       = 200_000
)

// The names of a capture's files.
const (
	packFile  = "objects.pack"
	patchFile = "changes.patch"
	lfsPrefix = "lfs/"
)

var fileName = lazy.Regexp(`^(objects\.pack|changes\.patch|lfs/[0-9a-f]{64})$`)

var errTooLarge = fmt.Errorf("it is larger than the limit of %s", units.Memory(MaxBytes))

// tip is the newest commit of one line of work.
type tip struct {
	Commit string
	// Name is that of a branch, a stash or a tag in the sandbox. It is empty for the main line.
	Name string
}

// capture is the work in one repository.
type capture struct {
	sandbox.Work

	Tips []tip
	// Stem starts the names of its branches.
	Stem string
	// Submodule is the repository's path inside the sandbox's checkout, if it came as a submodule.
	Submodule string `json:",omitempty"`
	// Remote is the address that the repository was cloned from, without credentials.
	Remote string `json:",omitempty"`

	// start is the position, among the repositories that the sandbox was given, of the one that this was made from, or -1.
	start int
	// source is the git directory on this machine that it was made from, if this process may write there.
	source string
	// asGiven is set if its main line has only the uncommitted changes that came along from the user's checkout.
	asGiven bool
	// checkedOut is the branch that HEAD is on. It is empty if HEAD is detached.
	checkedOut string
	// pushed is set if a remote has all the work.
	pushed bool
	files  map[string]func() (io.ReadCloser, error)
}

// spool stores the files of a report.
type spool interface {
	io.Writer
	io.ReaderAt
}

type reportParser struct {
	input   *bufio.Reader
	spool   spool
	spooled int64
	fields  int
	err     error
}

// parseReport returns a capture for each repository, including those without work.
func parseReport(input io.Reader, to spool) ([]*capture, error) {
	p := &reportParser{input: bufio.NewReaderSize(input, maxFieldBytes), spool: to}
	var all []*capture
	for {
		switch key := p.field(); {
		case p.err != nil:
			return nil, p.err
		case key == "done":
			return all, nil
		case key != "repository":
			return nil, errGarbled
		case len(all) == maxRepositories:
			return nil, fmt.Errorf("it has more than %d repositories", maxRepositories)
		}
		all = append(all, p.repository())
	}
}

var errGarbled = errors.New("the report about it is incomplete or garbled")

func (p *reportParser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *reportParser) field() string {
	if p.err != nil {
		return ""
	}
	field, err := p.input.ReadSlice(0)
	if p.fields++; err != nil || p.fields > maxFields {
		p.fail(errGarbled)
		return ""
	}
	return string(field[:len(field)-1])
}

func (p *reportParser) number(written string) int {
	n, err := strconv.Atoi(written)
	if err != nil || n < 0 {
		p.fail(errGarbled)
	}
	return n
}

func (p *reportParser) objectID(written string) string {
	if !git.ObjectID().MatchString(written) {
		p.fail(errGarbled)
	}
	return written
}

func (p *reportParser) repository() *capture {
	c := &capture{start: -1, files: map[string]func() (io.ReadCloser, error){}}
	c.Path, c.State = p.field(), sandbox.WorkUnsaved
	for key := p.field(); p.err == nil && key != "end"; key = p.field() {
		switch {
		case key == "file":
			p.file(c, p.field(), int64(p.number(p.field())))
		case key == "tip" && len(c.Tips) == maxTips:
			p.fail(fmt.Errorf("%s has more than %d branches and stashes with new commits", c.Path, maxTips))
		case key == "tip":
			c.Tips = append(c.Tips, tip{Commit: p.objectID(p.field()), Name: p.field()})
		default:
			p.setFact(c, key, p.field())
		}
	}
	return c
}

var statFigure = lazy.Regexp(`(\d{1,9}) (file|insertion|deletion)`)

func (p *reportParser) setFact(c *capture, key, value string) {
	switch key {
	case "base":
		if value != "" {
			c.Base = p.objectID(value)
		}
	case "start":
		if value != "" {
			c.start = p.number(value)
		}
	case "remote":
		c.Remote = git.PublicURL(value)
	case "commits":
		c.Commits = p.number(value)
	case "uncommitted":
		c.Uncommitted = p.number(value)
	case "unfinished":
		c.Unfinished = value
	case "checked-out":
		c.checkedOut = value
	case "as-given":
		c.asGiven = true
	case "unpushed":
		c.pushed = p.number(value) == 0
	case "stat":
		figures := map[string]*int{"file": &c.Files, "insertion": &c.Insertions, "deletion": &c.Deletions}
		for _, match := range statFigure().FindAllStringSubmatch(value, -1) {
			*figures[match[2]] = p.number(match[1])
		}
	case "too-large":
		c.Problem = fmt.Sprintf("it has %s, which is more than the limit of %s", units.Memory(int64(p.number(value))), units.Memory(MaxBytes))
	case "problem":
		c.Problem = "git cannot read it: " + strings.Join(strings.Fields(value), " ")
	default:
		p.fail(errGarbled)
	}
}

func (p *reportParser) file(c *capture, name string, size int64) {
	// A pack of work that is just within the limit can be slightly larger than the work.
	const margin = 16 << 20
	switch {
	case p.err != nil:
		return
	case !fileName().MatchString(name):
		p.fail(errGarbled)
		return
	case size > MaxBytes+margin-p.spooled:
		p.fail(errTooLarge)
		return
	}
	offset := p.spooled
	if _, err := io.CopyN(p.spool, p.input, size); errors.Is(err, io.EOF) {
		p.fail(errGarbled)
	} else if err != nil {
		p.fail(err)
	}
	p.spooled += size
	c.files[name] = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(p.spool, offset, size)), nil }
}
