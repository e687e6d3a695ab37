package workspace

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

type memorySpool struct{ bytes.Buffer }

func (s *memorySpool) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(s.Bytes()).ReadAt(p, offset)
}

// report writes "|" for each NUL, and "ID" for a commit.
func report(fields string) string {
	return strings.NewReplacer("|", "\x00", "ID", strings.Repeat("a", 40)).Replace(fields)
}

const wholeReport = "repository|/w|base|ID|start|0|commits|2|stat| 3 files changed, 4 insertions(+)|tip|ID||tip|ID|x|file|objects.pack|4|PACKend|done|"

func TestAReportIsReadOnlyIfItIsWhole(t *testing.T) {
	whole := report(wholeReport)
	all, err := parseReport(strings.NewReader(whole), &memorySpool{})
	assert.NilError(t, err)
	assert.Check(t, all[0].Commits == 2 && all[0].Files == 3 && all[0].Insertions == 4 && len(all[0].Tips) == 2)
	pack, err := all[0].files[packFile]()
	assert.NilError(t, err)
	content, err := io.ReadAll(pack)
	assert.Check(t, is.Equal(string(content), "PACK"), err)

	for end := range len(whole) {
		_, err := parseReport(strings.NewReader(whole[:end]), &memorySpool{})
		assert.Check(t, errors.Is(err, errGarbled), "cut at %d", end)
	}
}

func TestBadReportsAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"tip|--all||":                            "garbled",
		"base|HEAD|":                             "garbled",
		strings.Repeat("commits|1|", maxFields):  "garbled",
		"commits|-1|":                            "garbled",
		"file|../../x|0|":                        "garbled",
		"file|objects.pack|9000000000|":          "larger than the limit",
		"remote|" + strings.Repeat("x", 1<<20):   "garbled",
		strings.Repeat("tip|ID|x|", maxTips+1):   "more than 1000 branches",
		strings.Repeat("end|repository|/|", 1e3): "more than 1000 repositories",
	} {
		_, err := parseReport(strings.NewReader(report("repository|/w|"+fields+"end|done|")), &memorySpool{})
		assert.Check(t, is.ErrorContains(err, want))
	}
}

func FuzzReport(f *testing.F) {
	f.Add(report(wholeReport))
	f.Add(report("repository|/w|tip|ID|../../main.lock|problem|x|too-large|9|remote|https://a:b@c/d|end|done|"))
	f.Fuzz(func(t *testing.T, input string) {
		all, _ := parseReport(strings.NewReader(input), &memorySpool{})
		for _, c := range all {
			c.Stem = git.BranchOf("coder")
			for i, name := range c.wantedBranches() {
				assert.Assert(t, git.ObjectID().MatchString(c.Tips[i].Commit))
				assert.Assert(t, is.Regexp(`^harness/coder(\+[\pL\pN._-]+)?$`, name))
				assert.Assert(t, !strings.Contains(name, "..") && !strings.HasSuffix(name, ".") && !strings.HasSuffix(name, ".lock"), name)
			}
		}
	})
}
