package conformance

import (
	"cmp"
	"os"
	"strings"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

func (s suite) write(m marks.Mark) marks.Mark {
	s.Helper()
	m, err := s.Backend.WriteMark(s.ctx, m)
	assert.NilError(s, err)
	return m
}

func (s suite) kinds(filter marks.Filter) string {
	s.Helper()
	filter.Project = cmp.Or(filter.Project, s.Project)
	listed, err := s.Backend.ListMarks(s.ctx, filter)
	assert.NilError(s, err)
	var kinds []string
	for _, m := range listed {
		kinds = append(kinds, string(m.Kind))
	}
	return strings.Join(kinds, " ")
}

func marksAreStoredInOrder(s suite) {
	box := s.create(s.spec("a", "true"))
	keep := box.NewMark(marks.Keep)
	keep.Fields[marks.Reason] = `ログイン = "why", and more`
	keep = s.write(keep)
	s.write(marks.Mark{Kind: marks.Build, Project: s.Project, Fields: map[marks.Field]string{marks.Version: "1.2"}})
	s.write(box.NewMark(marks.Release))

	assert.Check(s, is.Equal(s.kinds(marks.Filter{}), "keep build release"))
	assert.Check(s, is.Equal(s.kinds(marks.Filter{Sandbox: box.ID}), "keep release"))
	assert.Check(s, is.Equal(s.kinds(marks.Filter{Kind: marks.Release}), "release"))
	assert.Check(s, is.Equal(s.kinds(marks.Filter{Having: marks.Version}), "build"))
	assert.Check(s, is.Equal(s.kinds(marks.Filter{Project: s.Project + "-another"}), ""))

	read, _ := s.list(backend.Query{}).Marks[box.ID].Latest(marks.Keep)
	assert.Check(s, is.Equal(read.ID, keep.ID))
	assert.Check(s, is.DeepEqual(read.Fields, keep.Fields))
	assert.Check(s, read.Created.After(box.Created), "marks and sandboxes share one clock")

	for range 2 {
		assert.Check(s, s.Backend.RemoveMarks(s.ctx, keep))
		assert.Check(s, is.Equal(s.kinds(marks.Filter{}), "build release"))
	}
}

func writtenMarksCanBeRead(s suite) {
	for _, reason := range []string{"", " spaces ", "two\nlines", "not UTF-8: \xff\xfe", strings.Repeat("long ", 1000)} {
		written := s.write(marks.Mark{Kind: marks.Keep, Project: s.Project, Fields: map[marks.Field]string{marks.Reason: reason}})
		listed, err := s.Backend.ListMarks(s.ctx, marks.Filter{Project: s.Project, Having: marks.Reason})
		assert.NilError(s, err)
		assert.Assert(s, is.Len(listed.Of(marks.Keep), 1), "%q", reason)
		assert.Check(s, is.Equal(listed[0].ID, written.ID))
		assert.Check(s, is.Equal(listed[0].Name, written.Name))
		// As runes, because a back end may replace the bytes that are not UTF-8.
		assert.Check(s, is.DeepEqual([]rune(listed[0].Fields[marks.Reason]), []rune(reason)))
		assert.NilError(s, s.Backend.RemoveMarks(s.ctx, written))
	}
}

func marksBecomeFacts(s suite) {
	spec := s.spec("a", "sleep", "600")
	spec.Labels[sandbox.LabelTTL] = "1h"
	var err error
	spec.Labels[sandbox.LabelOwner], err = owner.Token(os.Getpid())
	assert.NilError(s, err)
	box := s.start(spec)
	judged := func() (backend.Sandbox, sandbox.Verdict) {
		survey := s.list(backend.Query{})
		assert.Assert(s, is.Len(survey.Sandboxes, 1))
		rules := sandbox.Rules{Project: s.Project}
		return survey.Sandboxes[0], sandbox.Judge(survey.Sandboxes[0].Facts(), rules, survey.Host.Now()).Verdict
	}

	read, verdict := judged()
	assert.Check(s, is.Equal(read.Owner.State, sandbox.OwnerAlive))
	assert.Check(s, read.Lease.Ends.Equal(box.Created.Add(time.Hour)))
	assert.Check(s, is.Equal(verdict, sandbox.InUse))

	s.write(box.NewMark(marks.Release))
	_, verdict = judged()
	assert.Check(s, is.Equal(verdict, sandbox.LeftOver))

	s.write(box.NewMark("of-a-later-release"))
	read, verdict = judged()
	assert.Check(s, read.UnknownMark)
	assert.Check(s, is.Equal(verdict, sandbox.Kept))
}
