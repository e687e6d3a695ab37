package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
)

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
	for encoded := range bytes.Lines(content) {
		var record line
		switch {
		case len(bytes.TrimSpace(encoded)) == 0:
		case json.Unmarshal(encoded, &record) != nil || record.Format != format:
			unreadable++
		default:
			records = append(records, record)
		}
	}
	// Two prunes at the same time may both record a sandbox, so each sandbox is listed once.
	// An image may be listed again, because a new build can have the ID of an image that was removed.
	withdrawn, listed := map[attempt]bool{}, map[string]bool{}
	for _, record := range slices.Backward(records) {
		key := attempt{record.ID, record.RemovedAt.UnixNano()}
		switch {
		case record.Withdrawn:
			withdrawn[key] = true
		case !withdrawn[key] && !listed[record.ID]:
			listed[record.ID] = record.Kind == KindSandbox
			entries = append(entries, record.Entry)
		}
	}
	return entries, unreadable
}
