//go:build compat

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// projectPlaceholder stands for the project's name, in a command's arguments and in its output.
const projectPlaceholder = "PROJECT"

// proseKeys hold sentences for people, which may be reworded. Only their JSON type is compared.
var proseKeys = []string{"Reason", "Detail", "Fix", "KeptBecause"}

// onlyRow is the rowKeys of a command that prints a single object.
const onlyRow = "-"

// comparison is a command that must give the same result with the plugin under test as with the release.
type comparison struct {
	command, args string
	// rowKeys name the JSON keys that identify a row. Without any, the command has no JSON and only its exit code counts.
	rowKeys string
	// varyingKeys name the JSON keys whose values differ from run to run. Only their JSON type is compared.
	varyingKeys string
	// moreRowsAllowed is for a list that grows with the product, such as doctor's checks.
	moreRowsAllowed bool
	// proseIsStored is for a command that prints sentences which the release wrote, and which must come back unchanged.
	proseIsStored bool
}

func (c comparison) String() string { return strings.TrimSpace(c.command + " " + c.args) }

func (c comparison) run(p *project) result {
	p.t.Helper()
	args := strings.Fields(c.command)
	if c.rowKeys != "" {
		args = append(args, "--format", "json")
	}
	args = append(args, strings.Fields(strings.ReplaceAll(c.args, projectPlaceholder, p.name))...)
	var r result
	if c.command == "watch" {
		watch := p.background(args...)
		watch.await(`"Topic":"prune"`)
		r = watch.signal(os.Interrupt)
	} else {
		r = p.harness(args...)
	}
	r.stdout = strings.ReplaceAll(r.stdout, p.name, projectPlaceholder)
	if c.command == "doctor" {
		// Neither status is a problem. A check that passes may come to add a note, as it does for a release's images.
		r.stdout = strings.ReplaceAll(r.stdout, `"Status":"info"`, `"Status":"ok"`)
	}
	return r
}

func (c comparison) check(t *testing.T, release, current *project) {
	t.Helper()
	want, got := c.run(release), c.run(current)
	assert.Check(t, is.Equal(got.code, want.code), "the exit code of %q\nrelease: %s\nnow: %s", c, want.stderr, got.stderr)
	if c.rowKeys == "" {
		return
	}
	wantRows, gotRows := c.rowsByName(want), c.rowsByName(got)
	assert.Check(t, len(wantRows) > 0, "the release printed nothing to compare for %q: %s", c, want.stderr)
	for _, name := range slices.Sorted(maps.Keys(wantRows)) {
		if _, found := gotRows[name]; !found {
			t.Errorf("%q no longer prints the row %s", c, name)
			continue
		}
		for _, difference := range c.differences("", wantRows[name], gotRows[name]) {
			t.Errorf("%q, in the row %s: %s", c, name, difference)
		}
	}
	for name, row := range gotRows {
		if _, found := wantRows[name]; !found && !c.moreRowsAllowed {
			t.Errorf("%q prints a row that the release does not: %v", c, row)
		}
	}
}

func (c comparison) rowsByName(r result) map[string]map[string]any {
	r.t.Helper()
	byName, counts := map[string]map[string]any{}, map[string]int{}
	for _, row := range rows[map[string]any](r) {
		var values []any
		for _, key := range strings.Fields(c.rowKeys) {
			values = append(values, row[key])
		}
		name := fmt.Sprint(values)
		counts[name]++
		if counts[name] > 1 {
			name = fmt.Sprintf("%s #%d", name, counts[name])
		}
		byName[name] = row
	}
	return byName
}

// differences lists what a program that reads want would miss in got. Keys that only got has are no difference.
func (c comparison) differences(path string, want, got any) []string {
	if jsonType(want) != jsonType(got) {
		return []string{fmt.Sprintf("%s was %s, and is now %s", path, jsonType(want), jsonType(got))}
	}
	var found []string
	switch want := want.(type) {
	case map[string]any:
		got := got.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			value, present := got[key]
			switch {
			case !present:
				found = append(found, path+"."+key+" is missing")
			case c.comparesValueOf(key) || jsonType(value) != jsonType(want[key]):
				found = append(found, c.differences(path+"."+key, want[key], value)...)
			}
		}
	case []any:
		got := got.([]any)
		if len(got) != len(want) {
			return []string{fmt.Sprintf("%s was %v, and is now %v", path, want, got)}
		}
		for i := range want {
			found = append(found, c.differences(fmt.Sprintf("%s[%d]", path, i), want[i], got[i])...)
		}
	default:
		if want != got {
			found = append(found, fmt.Sprintf("%s was %#v, and is now %#v", path, want, got))
		}
	}
	return found
}

func (c comparison) comparesValueOf(key string) bool {
	if slices.Contains(proseKeys, key) {
		return c.proseIsStored
	}
	return !slices.Contains(strings.Fields(c.varyingKeys), key)
}

func jsonType(value any) string {
	switch value.(type) {
	case map[string]any:
		return "an object"
	case []any:
		return "an array"
	case string:
		return "a string"
	case float64:
		return "a number"
	case bool:
		return "a boolean"
	}
	return "null"
}

func TestCompatComparisonFindsOnlyWhatBreaksAReader(t *testing.T) {
	const released = `{"Name":"a","Bytes":1,"Reason":"old words","Marks":[{"Kind":"keep"}]}`
	for change, want := range map[[2]string]string{
		{`"Name"`, `"Added":1,"Name"`}: "",
		{`old words`, `new words`}:     "",
		{`:1`, `:2`}:                   "",
		{`:1`, `:"1"`}:                 ".Bytes was a number, and is now a string",
		{`"Reason"`, `"Why"`}:          ".Reason is missing",
		{`"a"`, `"b"`}:                 `.Name was "a", and is now "b"`,
		{`"Kind"`, `"Type"`}:           ".Marks[0].Kind is missing",
		{`[{"Kind":"keep"}]`, `[]`}:    ".Marks was [map[Kind:keep]], and is now []",
		{`[{"Kind":"keep"}]`, `null`}:  ".Marks was an array, and is now null",
	} {
		var before, after any
		assert.NilError(t, json.Unmarshal([]byte(released), &before))
		assert.NilError(t, json.Unmarshal([]byte(strings.Replace(released, change[0], change[1], 1)), &after))
		found := comparison{varyingKeys: "Bytes"}.differences("", before, after)
		assert.Check(t, is.Equal(strings.Join(found, "; "), want), "%q", change)
	}
}
