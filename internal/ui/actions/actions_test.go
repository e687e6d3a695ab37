package actions

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
)

func TestRunning(t *testing.T) {
	t.Setenv("GITHUB_ACTIONS", "true")
	assert.Assert(t, Running())
	t.Setenv("GITHUB_ACTIONS", "")
	assert.Assert(t, !Running())
}

func TestTextCannotEndAnAnnotationOrStartACommand(t *testing.T) {
	assert.Equal(t,
		Annotation("warning", "a::b,line=1", "100%0A\n::error::no ##[error]no"),
		`::warning title=a%3A%3Ab%2Cline=1::100%250A\n::error::no ## [error]no`)
}

func TestTablesAreAppendedToTheSummaryAsPlainText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "summary.md")
	t.Setenv("GITHUB_STEP_SUMMARY", path)
	assert.NilError(t, AddSummary("Images", [][]string{{"Name", "Reason"}, {"a|b", "<b>\n"}}))
	assert.NilError(t, AddSummary("Sandboxes", [][]string{{"Name"}}))

	content, err := os.ReadFile(path)
	assert.NilError(t, err)
	assert.Equal(t, string(content), `### Images

| Name | Reason |
|---|---|
| a&#124;b | &#60;b&#62;&#92;n |

### Sandboxes

| Name |
|---|

`)
}

func TestASummaryIsAnErrorOnlyIfItsFileCannotBeWritten(t *testing.T) {
	t.Setenv("GITHUB_STEP_SUMMARY", "")
	assert.NilError(t, AddSummary("Images", nil))
	t.Setenv("GITHUB_STEP_SUMMARY", filepath.Join(t.TempDir(), "missing", "summary.md"))
	assert.ErrorIs(t, AddSummary("Images", nil), fs.ErrNotExist)
}
