package output

import (
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

type mount struct{ Path string }

type row struct {
	ID       string
	Name     string
	Size     *int              `json:",omitempty"`
	Started  time.Time         `json:",omitzero"`
	Mounts   []mount           `json:",omitempty"`
	Labels   map[string]string `json:",omitempty"`
	Internal string            `json:"-"`
}

var table = Table[row]{
	Header: []string{"ID", "NAME"},
	Cells:  func(r row, o Options) []string { return []string{o.ID(r.ID), o.Truncate(r.Name, 8)} },
	Key:    func(r row, o Options) string { return o.ID(r.ID) },
}

func printed(t *testing.T, options Options, rows ...row) string {
	t.Helper()
	var out strings.Builder
	assert.NilError(t, CheckFormat[row](options))
	assert.NilError(t, table.Print(&out, options, rows))
	return out.String()
}

func TestFormats(t *testing.T) {
	rows := []row{{ID: "0123456789abcdef", Name: "a-long-name"}, {ID: "0123456789abcdef", Name: "<b>"}}
	const asJSON = `{"ID":"0123456789abcdef","Name":"a-long-name"}` + "\n" + `{"ID":"0123456789abcdef","Name":"<b>"}` + "\n"
	for options, want := range map[Options]string{
		{}:                                   "ID             NAME\n0123456789ab   a-long-…\n0123456789ab   <b>\n",
		{Format: "table", NoTrunc: true}:     "ID                 NAME\n0123456789abcdef   a-long-name\n0123456789abcdef   <b>\n",
		{Quiet: true, Format: "json"}:        "0123456789ab\n",
		{Format: "json"}:                     asJSON,
		{Format: "{{json .}}"}:               asJSON,
		{Format: `{{.ID}}\t{{upper .Name}}`}: "0123456789ab\tA-LONG-NAME\n0123456789ab\t<B>\n",
		{Format: `table {{.Name}}\t{{.ID}}`}: "NAME          ID\na-long-name   0123456789ab\n<b>           0123456789ab\n",
	} {
		assert.Check(t, is.Equal(printed(t, options, rows...), want), "%+v", options)
	}
}

func TestNoFormatLetsAControlCharacterThrough(t *testing.T) {
	const hostile = "\x1b\u009b\u202e"
	r := row{ID: hostile, Name: hostile, Mounts: []mount{{hostile}}, Labels: map[string]string{hostile: hostile}}
	for _, options := range []Options{
		{}, {NoTrunc: true}, {Quiet: true}, {Format: "json"}, {Format: "{{.}}"}, {Format: "table {{.Name}} {{.Labels}}"},
	} {
		out := printed(t, options, r)
		assert.Check(t, !strings.ContainsAny(out, hostile), "%+v printed %q", options, out)
		assert.Check(t, is.Contains(out, "1b"), "%+v", options)
	}
}

func TestAnUnknownValueIsBlankInATemplate(t *testing.T) {
	known := row{Size: new(7), Started: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	out := printed(t, Options{Format: "{{.Size}}|{{.Started}}"}, known, row{})
	assert.Equal(t, out, "7|2026-01-02T03:04:05Z\n|\n")
}

func TestATemplateThatFailsOnTheHeaderStillPrintsTheRows(t *testing.T) {
	out := printed(t, Options{Format: "table {{(index .Mounts 0).Path}}"}, row{Mounts: []mount{{"/data"}}})
	assert.Equal(t, out, "\n/data\n")
}

func TestMistakesInATemplate(t *testing.T) {
	assert.Error(t, CheckFormat[row](Options{Format: "{{.Internal}}"}),
		`there is no field "Internal": the fields are ID, Labels, Mounts, Name, Size, Started`)
	assert.ErrorContains(t, CheckFormat[row](Options{Format: "{{.Name"}), "unclosed action")

	err := table.Print(&strings.Builder{}, Options{Format: "{{index .Mounts 1}}"}, []row{{}})
	assert.ErrorContains(t, err, "out of range")
}
