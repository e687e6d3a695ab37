package contextfiles

import (
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// hashAll reads files in parallel, and sets the Hash of each.
func hashAll(ctx context.Context, dir string, files []*File) error {
	group, ctx := errgroup.WithContext(ctx)
	workers := min(len(files), 2*runtime.GOMAXPROCS(0))
	for worker := range workers {
		group.Go(func() (err error) {
			buffer := make([]byte, 128<<10)
			for i := worker; i < len(files) && err == nil; i += workers {
				files[i].Hash, err = hashOf(ctx, filepath.Join(dir, files[i].Path), files[i].Mode, buffer)
			}
			return err
		})
	}
	return group.Wait()
}

func hashOf(ctx context.Context, path string, mode fs.FileMode, buffer []byte) (string, error) {
	if mode.Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		sum := sha256.Sum256([]byte(target))
		return string(sum[:16]), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.CopyBuffer(hash, cancellableReader{ctx, file}, buffer); err != nil {
		return "", err
	}
	return string(hash.Sum(nil)[:16]), nil
}

// cancellableReader lets a cancellation interrupt the reading of a very large file.
type cancellableReader struct {
	ctx  context.Context
	file *os.File
}

func (c cancellableReader) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	return c.file.Read(p)
}
