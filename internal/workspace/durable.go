package workspace

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// partSuffix ends the name of a file that is still being written.
const partSuffix = ".part"

// writeDurably replaces a file in one step, and has it on disk before it returns.
func writeDurably(name string, dirMode os.FileMode, write func(io.Writer) error) error {
	dir := filepath.Dir(name)
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "*"+partSuffix)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Chmod(dirMode&^0o111), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil {
		return err
	}
	// The directory and the one above it may be new too.
	return errors.Join(syncDir(dir), syncDir(filepath.Dir(dir)), syncDir(filepath.Dir(filepath.Dir(dir))))
}

// syncDir makes the names in a directory survive a loss of power. Windows and some file systems have no way to do that.
func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return nil //nolint:nilerr // A repository that keeps its refs in a table has no such directory.
	}
	defer dir.Close()
	if err := dir.Sync(); errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return nil
}
