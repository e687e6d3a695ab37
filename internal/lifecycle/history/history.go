// Package history is the record of what was removed: a private file of JSON lines in the user's state directory.
package history

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/docker-harness/docker-harness/internal/base/statedir"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
)

const (
	format = 1
	// maxBytes bounds the file. When it is full it becomes the older of two, and the one before that goes.
	maxBytes    = 8 << 20
	olderSuffix = ".1"
	lockTimeout = 10 * time.Second
)

// Kind is what sort of thing was removed.
type Kind string

// The kinds of entry.
const (
	KindSandbox Kind = "sandbox"
	KindImage   Kind = "image"
)

// Entry is one removal.
type Entry struct {
	RemovedAt time.Time
	Project   string
	Kind      Kind
	ID        string
	Name      string
	Role      string `json:",omitempty"`
	Run       string `json:",omitempty"`
	Title     string `json:",omitempty"`
	Image     string `json:",omitempty"`
	Reason    string
	ExitCode  *int              `json:",omitempty"`
	OOMKilled bool              `json:",omitempty"`
	Refusals  []refusal.Refusal `json:",omitempty"`
	Logs      []string          `json:",omitempty"`
}

// line is an entry as it is stored. It is written before the removal, and a later line withdraws it if that is refused.
type line struct {
	Format    int
	Withdrawn bool `json:",omitempty"`
	Entry
}

// DefaultPath is the file in the user's state directory. It is empty for a user who has no home.
func DefaultPath() string { return statedir.Path("history.jsonl") }

// Log appends to the history. Several processes may do so at once. A nil Log records nothing.
//
// A write that fails does not hold up its removal, or a full disk could never be freed. Err reports it.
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
	// A lock that is stuck would otherwise cost its whole timeout for each removal.
	if errors.Is(l.err, context.DeadlineExceeded) {
		return
	}
	if err := l.append(record); err != nil && l.err == nil {
		l.err = fmt.Errorf("the history was not written (XDG_STATE_HOME chooses its place): %w", err)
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
	if endsTorn(file) {
		encoded = append([]byte{'\n'}, encoded...)
	}
	_, err = file.Write(append(encoded, '\n'))
	return err
}

// endsTorn reports whether a writer died in mid-line. The next entry must not be glued to what it left.
func endsTorn(file *os.File) bool {
	last := []byte{'\n'}
	if _, err := file.Seek(-1, io.SeekEnd); err == nil {
		_, _ = file.Read(last)
	}
	return last[0] != '\n'
}

// Read returns the entries, newest first, and how many lines it could not read.
func Read(path string) (entries []Entry, unreadable int, err error) {
	var content []byte
	for _, name := range []string{path + olderSuffix, path} {
		part, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, 0, err
		}
		content = append(append(content, part...), '\n')
	}
	entries, unreadable = decode(content)
	return entries, unreadable, nil
}

func decode(content []byte) (entries []Entry, unreadable int) {
	type attempt struct {
		id string
		at int64
	}
	var records []line
	scanner := bufio.NewScanner(bytes.NewReader(content))
	scanner.Buffer(nil, len(content)+1)
	for scanner.Scan() {
		var record line
		switch {
		case len(bytes.TrimSpace(scanner.Bytes())) == 0:
		case json.Unmarshal(scanner.Bytes(), &record) != nil || record.Format != format:
			unreadable++
		default:
			records = append(records, record)
		}
	}
	// Two prunes that race both record a sandbox, which goes only once. An image's ID can come back.
	withdrawn, listed := map[attempt]bool{}, map[string]bool{}
	for _, record := range slices.Backward(records) {
		switch key := (attempt{record.ID, record.RemovedAt.UnixNano()}); {
		case record.Withdrawn:
			withdrawn[key] = true
		case !withdrawn[key] && !listed[record.ID]:
			listed[record.ID] = record.Kind == KindSandbox
			entries = append(entries, record.Entry)
		}
	}
	return entries, unreadable
}
