package storage

import (
	"path"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func FuzzNamesStayNames(f *testing.F) {
	f.Add("a\n1 1 1 1 81a4 1 1 ", "etc")
	f.Add("a b\n", "\n\n")
	f.Fuzz(func(t *testing.T, dir, name string) {
		for _, part := range []string{dir, name} {
			if part == "" || part == "." || part == ".." || len(part) > 255 || strings.ContainsAny(part, "/\x00") {
				return
			}
		}
		var found []string
		listing := "1 2 1 8 81a4 5 5 /./tmp/" + dir + "/" + name + "\n1 3 1 8 81a4 -5 5 /./last\n"
		assert.NilError(t, readListing(strings.NewReader(listing), func(p string, _ file, _ int64) { found = append(found, p) }))
		assert.DeepEqual(t, found, []string{path.Join("/tmp", dir, name), "/last"})
	})
}
