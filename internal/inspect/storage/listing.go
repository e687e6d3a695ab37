package storage

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
)

// pathMarker starts each path in a listing. No file can be named ".", so a name that contains a newline cannot
// imitate the start of a record. The usual separator is NUL, but busybox's stat cannot print that.
const pathMarker = "/./"

// listScript prints a record for each file below its arguments. It works with both GNU and busybox tools.
const listScript = `for tool in find xargs stat; do command -v "$tool" >/dev/null || exit 127; done
for root; do find "/.$root/" -xdev -print0 | xargs -0 stat -c '%d %i %h %b %f %Y %Z %n'; done; true`

// The numbers that start each record, in the order of the format in listScript. The path follows them.
const (
	fieldDevice = iota
	fieldInode
	fieldLinks
	fieldBlocks
	fieldMode
	fieldModified
	fieldChanged
	numberFields
)

// The bits of a mode that give the type of a file, as in stat(2).
const (
	typeMask      = 0o170000
	typeDirectory = 0o040000
	typeRegular   = 0o100000
	typeSymlink   = 0o120000
)

const (
	blockSize = 512
	// These two limits keep a sandbox that prints nonsense from causing an overflow or filling the memory.
	maxBlocks = 1 << 40
	maxPath   = 64 << 10
)

// readListing reads what listScript prints, and calls found with each file and its change time.
func readListing(listing io.Reader, found func(path string, f file, changed int64)) error {
	var pending record
	flush := func() {
		if pending.path != "" {
			found(path.Clean(pending.path), pending.file, pending.changed)
		}
	}
	lines := bufio.NewReaderSize(listing, maxPath)
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			flush()
			return nil
		}
		if err != nil {
			return err
		}
		text := string(line[:len(line)-1])
		if next, ok := parseRecord(text); ok {
			flush()
			pending = next
		} else if pending.path != "" && len(pending.path) < maxPath {
			// The line is the rest of a name that contains a newline.
			pending.path += "\n" + text
		}
	}
}

type record struct {
	path    string
	file    file
	changed int64
}

// parseRecord returns false if the line is not the start of a record.
func parseRecord(line string) (record, bool) {
	var numbers [numberFields]uint64
	for i := range numbers {
		field, rest, _ := strings.Cut(line, " ")
		base := 10
		if i == fieldMode {
			base = 16
		}
		// A time before 1970 is read as 1970, which is old enough for every rule.
		if i >= fieldModified && strings.HasPrefix(field, "-") {
			field = "0"
		}
		number, err := strconv.ParseUint(field, base, 64)
		if err != nil {
			return record{}, false
		}
		numbers[i], line = number, rest
	}
	f := file{
		inode:    inode{device: numbers[fieldDevice], number: numbers[fieldInode]},
		links:    uint32(numbers[fieldLinks]),
		bytes:    int64(min(numbers[fieldBlocks], maxBlocks)) * blockSize,
		modified: int64(numbers[fieldModified]),
		kind:     special,
	}
	switch numbers[fieldMode] & typeMask {
	case typeDirectory:
		f.kind = directory
	case typeRegular, typeSymlink:
		f.kind = plain
	}
	return record{path: line, file: f, changed: int64(numbers[fieldChanged])}, strings.HasPrefix(line, pathMarker)
}

// errorCounter counts the error messages of listScript, except those about files that were removed during the scan.
type errorCounter struct{ count atomic.Int64 }

func (c *errorCounter) Write(p []byte) (int, error) {
	lines, removed := bytes.Count(p, []byte("\n")), bytes.Count(p, []byte("No such file or directory\n"))
	c.count.Add(int64(lines - removed))
	return len(p), nil
}
