//go:build !linux

package probe

// statDisk has nothing to look at: outside Linux, the engine runs in a VM.
func statDisk(string) *Disk { return nil }
