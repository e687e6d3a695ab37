package storage

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
)

// The kernel judges here whether a link works, so the test does not share the way in which the plan follows links.
func TestNoLinkInTheWorkspaceBreaks(t *testing.T) {
	working, removed := 0, 0
	// Each case starts several processes, so there are far fewer than the package seeded would run.
	random := rand.New(rand.NewPCG(1, 2))
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 80 {
		root := tempFiles(t, "work/f", "other/f", "scratch/f", "scratch/a/f", "scratch/b/f", "scratch/b/a/f", "scratch/c/f")
		for _, name := range []string{"work/l", "work/m", "other/l", "scratch/l", "scratch/a/l", "scratch/b/l"} {
			target := oneOf(root+"/scratch", root+"/other", "../scratch", ".")
			for range 1 + random.IntN(3) {
				target += "/" + oneOf("a", "b", "f", "l", "l", "..")
			}
			assert.NilError(t, os.Symlink(target, filepath.Join(root, name)))
		}
		before := map[string]os.FileInfo{}
		for _, name := range []string{"l", "m", "l/f", "m/f", "l/l", "m/l", "l/l/f", "l/a/f", "m/b/l"} {
			if info, err := os.Stat(root + "/work/" + name); err == nil {
				before[name] = info
			}
		}

		scan := scanDirectory(t, root)
		out, err := runScript(t, linksScript, nil, root)
		assert.NilError(t, err)
		links, err := parseLinks(out)
		assert.NilError(t, err)
		needed, _ := traceLinks(t.Context(), scan, nil, linkListing{links: links})
		plan := (&judge{scan: scan, needed: needed, rules: Rules{Categories: []Category{Scratch}}}).plan()
		_, err = runScript(t, removalScript, plan.script())
		assert.NilError(t, err)

		for name, was := range before {
			now, err := os.Stat(root + "/work/" + name)
			assert.Assert(t, err == nil && os.SameFile(was, now), "work/%s broke: %v, with the links %q", name, err, links)
		}
		working, removed = working+len(before), removed+len(plan.removals)
	}
	assert.Assert(t, working > 0 && removed > 0, "no link worked or nothing was removed, so nothing was checked")
}
