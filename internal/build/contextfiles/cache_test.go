package contextfiles

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestOnlyTheLastBuildIsRemembered(t *testing.T) {
	cache, s := Cache(t.TempDir()), Selection{Dir: "/shop"}
	first, second := Listing{{Path: "a", Hash: "1"}}, Listing{{Path: "a", Hash: "2"}}
	cache.Remember(s, first)
	cache.Remember(Selection{Dir: "/other"}, first)
	cache.Remember(s, second)

	_, found := cache.Recall(s, first.Digest())
	assert.Check(t, !found)
	recalled, _ := cache.Recall(s, second.Digest())
	assert.Check(t, is.DeepEqual(recalled, second))
	_, found = cache.Recall(Selection{Dir: "/other"}, first.Digest())
	assert.Check(t, found)
}

func TestOnlyTheCachesOwnOldFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	own, foreign := Selection{Dir: "/gone"}.key(), "notes.txt"
	longAgo := time.Now().Add(-forgetAfter - time.Hour)
	for _, name := range []string{own, foreign} {
		write(t, dir, name, "")
		assert.NilError(t, os.Chtimes(filepath.Join(dir, name), longAgo, longAgo))
	}
	Cache(dir).Remember(Selection{Dir: "/shop"}, Listing{{Path: "a"}})

	_, err := os.Stat(filepath.Join(dir, own))
	assert.Check(t, is.ErrorIs(err, os.ErrNotExist))
	_, err = os.Stat(filepath.Join(dir, foreign))
	assert.Check(t, err)
}
