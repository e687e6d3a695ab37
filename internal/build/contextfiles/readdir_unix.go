//go:build unix

package contextfiles

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// readDir lists a directory, sorted by name, and puts prefix before each name. It reuses one buffer
// for all the files, whereas os.File.Readdir would allocate 300 bytes for each.
func readDir(path, prefix string) (Listing, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	files := make(Listing, 0, len(names))
	var stat unix.Stat_t
	for _, name := range names {
		switch err := unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW); {
		case err == nil:
			// Every write updates the change time, even if "cp -p" restores the old modification time.
			files = append(files, File{
				Path: prefix + name, Mode: modeOf(&stat), Size: stat.Size,
				Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano(),
			})
		case !errors.Is(err, fs.ErrNotExist):
			return nil, &fs.PathError{Op: "lstat", Path: path + "/" + name, Err: err}
		}
	}
	return files, nil
}

func modeOf(stat *unix.Stat_t) fs.FileMode {
	// These are the nine permission bits, and setuid, setgid and sticky.
	mode := fs.FileMode(stat.Mode & 0o7777)
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return mode
	case unix.S_IFDIR:
		return mode | fs.ModeDir
	case unix.S_IFLNK:
		return mode | fs.ModeSymlink
	}
	return mode | fs.ModeIrregular
}
