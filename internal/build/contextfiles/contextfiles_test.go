package contextfiles

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tonistiigi/fsutil"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"

	"github.com/docker-harness/docker-harness/internal/base/seeded"
)

func write(t assert.TestingT, dir, name, content string) {
	assert.NilError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	assert.NilError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
}

func TestTheSameFilesAsBuildKit(t *testing.T) {
	dir := t.TempDir()
	for _, name := range strings.Fields("a/a/a.go a/a/b.log a/b/c a/b.go a.go b/a/b.go b/b.log bb/c c") {
		write(t, dir, name, name)
	}
	assert.NilError(t, os.Mkdir(filepath.Join(dir, "empty"), 0o755))
	assert.NilError(t, os.Symlink("a/b", filepath.Join(dir, "link")))
	ignoreFile := filepath.Join(t.TempDir(), "ignore")
	sources := strings.Fields(". a a/a a/*.go *.go */a b b* c empty link link/c missing a/b/c")
	rules := strings.Fields("* a a/a a/* b **/*.log **/a *.go */b.go b? [ab] a/** link !a !a/a/a.go !**/*.go !b/a !a/b/c !*/a !b* !c")
	partial := 0
	seeded.Check(t, func(t *rapid.T) {
		paths := rapid.SliceOfN(rapid.SampledFrom(sources), 0, 3).Draw(t, "paths")
		ignored := rapid.SliceOfN(rapid.SampledFrom(rules), 0, 4).Draw(t, "ignored")
		write(t, "", ignoreFile, strings.Join(ignored, "\n"))
		var want, got []string
		options := &fsutil.FilterOpt{FollowPaths: paths, ExcludePatterns: ignored}
		assert.NilError(t, fsutil.WalkDir(context.Background(), dir, options, func(path string, _ fs.DirEntry, err error) error {
			want = append(want, path)
			return err
		}))
		files, err := walk(context.Background(), Selection{Dir: dir, Paths: paths, IgnoreFile: ignoreFile})
		assert.NilError(t, err)
		for _, file := range files {
			got = append(got, file.Path)
		}
		assert.DeepEqual(t, got, want)
		if len(got) > 0 && len(got) < 10 {
			partial++
		}
	})
	assert.Assert(t, partial > 100, "only %d cases chose a part of the files", partial)
}

func TestWhatCountsAsAChange(t *testing.T) {
	for want, change := range map[string]func(dir string) error{
		"":             func(dir string) error { return os.Chtimes(dir+"/src/a", time.Now(), time.Unix(1, 0)) },
		"src/a":        func(dir string) error { return os.WriteFile(dir+"/src/a", []byte("2"), 0o644) },
		"src/b (new)":  func(dir string) error { return os.WriteFile(dir+"/src/b", nil, 0o644) },
		"src/a (mode)": func(dir string) error { return os.Chmod(dir+"/src/a", 0o755) },
		"src/a (gone)": func(dir string) error {
			return os.WriteFile(dir+"/.dockerignore", []byte("\ufeff**/*.log\r\nsrc/a\r\n"), 0o644)
		},
		"src/link": func(dir string) error { _ = os.Remove(dir + "/src/link"); return os.Symlink("other", dir+"/src/link") },
	} {
		cache, s := Cache(t.TempDir()), Selection{Dir: t.TempDir(), Paths: []string{"src"}}
		write(t, s.Dir, "src/a", "1")
		write(t, s.Dir, ".dockerignore", "**/*.log")
		assert.NilError(t, os.Symlink("a", s.Dir+"/src/link"))
		built, err := cache.List(t.Context(), s)
		assert.NilError(t, err)
		cache.Remember(s, built)

		write(t, s.Dir, "src/ignored.log", "")
		write(t, s.Dir, "not-copied", "")
		assert.NilError(t, change(s.Dir))
		now, err := cache.List(t.Context(), s)
		assert.NilError(t, err)
		recalled, found := cache.Recall(s, built.Digest())
		assert.Check(t, found)
		assert.Check(t, is.Equal(strings.Join(now.ChangesSince(recalled), ", "), want))
		assert.Check(t, is.Equal(now.Digest() == built.Digest(), want == ""), want)
	}
}

func TestTheCacheIsTrustedOnlyForUntouchedFiles(t *testing.T) {
	cache, s := Cache(t.TempDir()), Selection{Dir: t.TempDir()}
	write(t, s.Dir, "a", "1")
	first, err := cache.List(t.Context(), s)
	assert.NilError(t, err)
	assert.Check(t, is.Len(cache.load(s.key()), 0), "a file that has only just been written was cached")

	planted := Listing{first[0]}
	planted[0].Hash = "planted"
	cache.save(s.key(), planted)
	again, err := cache.List(t.Context(), s)
	assert.NilError(t, err)
	assert.Check(t, is.Equal(again[0].Hash, "planted"))

	// The same size and the same modification time, as after "cp -p".
	time.Sleep(20 * time.Millisecond)
	write(t, s.Dir, "a", "2")
	assert.NilError(t, os.Chtimes(s.Dir+"/a", time.Now(), time.Unix(0, first[0].Modified)))
	changed, err := cache.List(t.Context(), s)
	assert.NilError(t, err)
	assert.Check(t, changed[0].Hash != "planted" && changed[0].Hash != first[0].Hash)

	write(t, string(cache), s.key(), "damaged")
	afterDamage, err := cache.List(t.Context(), s)
	assert.NilError(t, err)
	assert.Check(t, is.Equal(afterDamage.Digest(), changed.Digest()))
}

func TestTheSummaryIsTrustedOnlyWhileNothingIsTouched(t *testing.T) {
	cache, s := Cache(t.TempDir()), Selection{Dir: t.TempDir()}
	write(t, s.Dir, "a", "1")
	files, err := walk(t.Context(), s)
	assert.NilError(t, err)
	assert.NilError(t, cache.addHashes(t.Context(), s, files, time.Now().Add(time.Minute)))
	// With other hashes in the cache, only the summary can give the first digest.
	planted := Listing{files[0]}
	planted[0].Hash = "planted"
	cache.save(s.key(), planted)
	digest, err := cache.Digest(t.Context(), s)
	assert.NilError(t, err)
	assert.Check(t, is.Equal(digest, files.Digest()))

	time.Sleep(20 * time.Millisecond)
	write(t, s.Dir, "a", "2")
	digest, err = cache.Digest(t.Context(), s)
	assert.NilError(t, err)
	assert.Check(t, digest != files.Digest() && digest != planted.Digest())
}

func TestAMissingDirectoryIsAnError(t *testing.T) {
	_, err := Cache("").List(t.Context(), Selection{Dir: filepath.Join(t.TempDir(), "gone")})
	assert.Check(t, is.ErrorIs(err, fs.ErrNotExist))
}
