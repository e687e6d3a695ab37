//go:build unix

package policy

import (
	"time"

	"golang.org/x/sys/unix"
)

// changeTime returns a file's ctime, which a sandbox cannot set back. It is zero if it is not known.
func changeTime(path string) time.Time {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return time.Time{}
	}
	return time.Unix(stat.Ctim.Unix())
}
