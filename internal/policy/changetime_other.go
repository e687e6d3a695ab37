//go:build !unix

package policy

import "time"

// changeTime is never known here, because a sandbox could set back the only time that a file has.
func changeTime(string) time.Time { return time.Time{} }
