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

// marker starts each path. No name can be ".", so no name can make a line of its own that holds it,
// and names with newlines need no NUL, which busybox's stat cannot print.
const marker = "/./"

// listScript works with both GNU and busybox tools.
const listScript = `for tool in find xargs stat; do command -v "$tool" >/dev/null || exit 127; done
for root; do find "/.$root/" -xdev -print0 | xargs -0 stat -c '%d %i %h %b %f %Y %Z %n'; done; true`

// readListing reads what listScript prints. A line that starts no record continues the name before it.
func readListing(listing io.Reader, found func(path string, f file, changed int64)) error {
	var (
		name    string
		pending file
		changed int64
	)
	flush := func() {
		if name != "" {
			found(path.Clean(name), pending, changed)
		}
	}
	lines := bufio.NewReaderSize(listing, 64<<10)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			if errors.Is(err, io.EOF) {
				flush()
				return nil
			}
			return err
		}
		text := string(line[:len(line)-1])
		if f, at, next, starts := parseRecord(text); starts {
			flush()
			name, pending, changed = next, f, at
		} else if name != "" && len(name) < maxPath {
			name += "\n" + text
		}
	}
}

const maxPath = 64 << 10

func parseRecord(line string) (f file, changed int64, name string, ok bool) {
	var numbers [7]uint64
	for i := range numbers {
		field, rest, _ := strings.Cut(line, " ")
		base := 10
		if i == 4 {
			base = 16
		}
		// A time before 1970 is as good as 1970.
		if strings.HasPrefix(field, "-") && i >= 5 {
			field = "0"
		}
		var err error
		if numbers[i], err = strconv.ParseUint(field, base, 64); err != nil {
			return f, 0, "", false
		}
		line = rest
	}
	f = file{inode: inode{numbers[0], numbers[1]}, links: uint32(numbers[2]), bytes: int64(min(numbers[3], 1<<40)) * 512, modified: int64(numbers[5]), kind: special}
	switch numbers[4] & 0o170000 {
	case 0o040000:
		f.kind = directory
	case 0o100000, 0o120000:
		f.kind = plain
	}
	return f, int64(numbers[6]), line, strings.HasPrefix(line, marker)
}

// complaintCounter counts the lines of errors, but not those of files that went during the scan.
type complaintCounter struct{ count atomic.Int64 }

func (c *complaintCounter) Write(p []byte) (int, error) {
	c.count.Add(int64(bytes.Count(p, []byte("\n")) - bytes.Count(p, []byte("No such file or directory\n"))))
	return len(p), nil
}
