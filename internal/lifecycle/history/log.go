package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Log appends to the history. Several processes may do so at once. A nil Log records nothing.
//
// A failed write does not stop the removal, because otherwise a full disk could never be freed. Err reports it.
type Log struct {
	path  string
	mutex sync.Mutex
	err   error
}

// NewLog returns nil if path is empty.
func NewLog(path string) *Log {
	if path == "" {
		return nil
	}
	return &Log{path: path}
}

// Path is the file, or empty for a nil Log.
func (l *Log) Path() string {
	if l == nil {
		return ""
	}
	return l.path
}

// Add records a removal that is about to be made.
func (l *Log) Add(entry Entry) { l.write(line{Entry: entry}) }

// Withdraw takes back an entry whose removal was refused.
func (l *Log) Withdraw(entry Entry) {
	l.write(line{Withdrawn: true, Entry: Entry{RemovedAt: entry.RemovedAt, ID: entry.ID}})
}

// Err is the first failure to write.
func (l *Log) Err() error {
	if l == nil {
		return nil
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.err
}

func (l *Log) write(record line) {
	if l == nil {
		return
	}
	record.Format = format
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// After one timeout, stop trying. Otherwise every removal would wait for the stuck lock.
	if errors.Is(l.err, context.DeadlineExceeded) {
		return
	}
	if err := l.append(record); err != nil && l.err == nil {
		l.err = fmt.Errorf("the history was not written (set XDG_STATE_HOME to store it elsewhere): %w", err)
	}
}

func (l *Log) append(record line) (err error) {
	encoded, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := flock.New(l.path + ".lock")
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()

	if info, err := os.Stat(l.path); err == nil && info.Size()+int64(len(encoded)) > maxBytes {
		if err := os.Rename(l.path, l.path+olderSuffix); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(l.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if endsInPartialLine(file) {
		encoded = append([]byte{'\n'}, encoded...)
	}
	_, err = file.Write(append(encoded, '\n'))
	return err
}

// endsInPartialLine reports whether a writer was killed in the middle of a line. The next entry then needs a new line.
func endsInPartialLine(file *os.File) bool {
	last := []byte{'\n'}
	if _, err := file.Seek(-1, io.SeekEnd); err == nil {
		_, _ = file.Read(last)
	}
	return last[0] != '\n'
}
