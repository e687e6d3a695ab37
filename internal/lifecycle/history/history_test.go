package history

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// Users have this text on their disks, so it has to stay readable.
const format1 = `{"Format":1,"RemovedAt":"2026-01-02T03:04:05Z","Project":"shop","Kind":"sandbox","ID":"a","Name":"one","Reason":"why","ExitCode":3,"Logs":["last"]}` + "\n"

func TestTornLineLosesNothingElse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	assert.NilError(t, os.WriteFile(path, []byte(format1+format1[:50]), 0o600))
	log := NewLog(path)
	log.Add(Entry{ID: "b"})
	log.Add(Entry{ID: "refused"})
	log.Withdraw(Entry{ID: "refused"})
	entries, unreadable, err := Read(path)
	assert.NilError(t, err)
	assert.Equal(t, unreadable, 1)
	assert.Assert(t, is.Len(entries, 2))
	assert.Equal(t, fmt.Sprint(entries[0].ID, entries[1].Name, *entries[1].ExitCode, entries[1].Logs), "bone3 [last]")
}

func TestManyWritersAndBoundedSize(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	write := func(each int) {
		var writers sync.WaitGroup
		for w := range 8 {
			writers.Go(func() {
				log := NewLog(path)
				for i := range each {
					log.Add(Entry{ID: fmt.Sprint(w, i), Logs: []string{strings.Repeat("x", 100_000)}})
				}
				assert.Check(t, log.Err())
			})
		}
		writers.Wait()
	}
	write(15)
	entries, unreadable, err := Read(path)
	assert.NilError(t, err)
	assert.Assert(t, len(entries) == 120 && unreadable == 0, "%d entries, %d unreadable", len(entries), unreadable)
	write(15)
	for _, name := range []string{path, path + olderSuffix} {
		info, err := os.Stat(name)
		assert.NilError(t, err)
		assert.Check(t, info.Size() <= maxBytes+1 && info.Mode().Perm() == 0o600, "%s: %d bytes, %s", name, info.Size(), info.Mode())
	}
}

func TestASandboxIsListedOnceAndAnImageEachTime(t *testing.T) {
	log := NewLog(filepath.Join(t.TempDir(), "history"))
	for _, reason := range []string{"first", "second"} {
		log.Add(Entry{Kind: KindSandbox, ID: "sandbox", Reason: reason})
		log.Add(Entry{Kind: KindImage, ID: "image", Reason: reason})
	}
	entries, _, err := Read(log.Path())
	assert.NilError(t, err)
	var listed []string
	for _, entry := range entries {
		listed = append(listed, entry.ID+" "+entry.Reason)
	}
	assert.DeepEqual(t, listed, []string{"image second", "sandbox second", "image first"})
}

func TestWithoutAPathNothingIsRecorded(t *testing.T) {
	log := NewLog("")
	log.Add(Entry{ID: "a"})
	assert.NilError(t, log.Err())
	assert.Equal(t, log.Path(), "")
}

func TestAFailedWriteIsReported(t *testing.T) {
	notADirectory := filepath.Join(t.TempDir(), "file")
	assert.NilError(t, os.WriteFile(notADirectory, nil, 0o600))
	log := NewLog(filepath.Join(notADirectory, "history"))
	log.Add(Entry{ID: "a"})
	assert.ErrorContains(t, log.Err(), "the history was not written")
}

func TestAStuckLockIsWaitedForOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	lock := flock.New(path + ".lock")
	assert.NilError(t, lock.Lock())
	defer lock.Close()
	synctest.Test(t, func(t *testing.T) {
		log, began := NewLog(path), time.Now()
		log.Add(Entry{ID: "a"})
		log.Add(Entry{ID: "b"})
		assert.ErrorIs(t, log.Err(), context.DeadlineExceeded)
		assert.Equal(t, time.Since(began), lockTimeout)
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"Format":2}`))
	f.Fuzz(func(t *testing.T, noise []byte) {
		entries, _ := decode(append(noise, "\n"+format1...))
		assert.Equal(t, entries[0].Name, "one")
	})
}
