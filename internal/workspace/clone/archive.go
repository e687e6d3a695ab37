package clone

import (
	"archive/tar"
	"io"
	"os"
	"path"
	"strings"
	"time"
)

// archiveWriter writes a tar archive in which each directory has an entry, so that each can be given an owner.
type archiveWriter struct {
	entries  *tar.Writer
	modified time.Time
	dirs     map[string]bool
	buffer   [64 << 10]byte
}

const (
	plainMode      = 0o644
	executableMode = 0o755
)

func (a *archiveWriter) dir(name string) error {
	if a.dirs[name] {
		return nil
	}
	a.dirs[name] = true
	return a.header(tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: executableMode})
}

func (a *archiveWriter) header(header tar.Header) error {
	if err := a.dir(path.Dir(header.Name)); err != nil {
		return err
	}
	header.ModTime = a.modified
	return a.entries.WriteHeader(&header)
}

func (a *archiveWriter) file(name string, mode, size int64, content io.Reader) error {
	if err := a.header(tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: mode, Size: size}); err != nil {
		return err
	}
	_, err := io.CopyBuffer(a.entries, io.LimitReader(content, size), a.buffer[:])
	return err
}

func (a *archiveWriter) text(name, content string) error {
	return a.file(name, plainMode, int64(len(content)), strings.NewReader(content))
}

func (a *archiveWriter) copy(name string, mode int64, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return a.file(name, mode, info.Size(), file)
}
