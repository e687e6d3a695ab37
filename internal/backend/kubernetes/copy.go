package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"k8s.io/client-go/tools/remotecommand"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// runInAnyState is runScript for a sandbox whose command need not be running.
func (b *Backend) runInAnyState(ctx context.Context, id, script string, streams remotecommand.StreamOptions, args ...string) error {
	pod, err := b.pod(ctx, id)
	if err == nil {
		err = checkUsable(pod)
	}
	if err == nil {
		err = b.runScript(ctx, pod.Name, append([]string{"sh", "-c", script, "sh"}, args...), streams)
	}
	if errors.Is(err, backend.ErrNoGit) {
		return errors.New("on a cluster, copying needs tar, readlink and id in the image")
	}
	return err
}

// DescribeFile implements backend.FileCopier.
func (b *Backend) DescribeFile(ctx context.Context, id, file string) (backend.File, error) {
	const script = `cd /; if [ -L "./$1" ]; then printf l; readlink -f "./$1"; elif [ -d "./$1" ]; then printf d; elif [ -e "./$1" ]; then printf f; fi`
	var output text.FirstBytes
	if err := b.runInAnyState(ctx, id, script, remotecommand.StreamOptions{Stdout: &output}, file); err != nil || len(output) == 0 {
		return backend.File{Target: file}, cmp.Or(err, fs.ErrNotExist)
	}
	return backend.File{IsDir: output[0] == 'd', Target: cmp.Or(strings.TrimSuffix(string(output[1:]), "\n"), file)}, nil
}

// PackFile implements backend.FileCopier.
func (b *Backend) PackFile(ctx context.Context, id, file string, read func(archive io.Reader, isDir bool) error) error {
	described, err := b.DescribeFile(ctx, id, file)
	if err != nil {
		return err
	}
	dir, name := path.Split(strings.TrimRight("/"+file, "/"))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	archive := pipe(func(to io.Writer) error {
		return b.runInAnyState(ctx, id, `cd "/$1" && exec tar -cf - -- "$2"`, remotecommand.StreamOptions{Stdout: to}, dir, cmp.Or(name, "."))
	})
	defer archive.Close()
	if err := read(archive, described.IsDir); err != nil {
		return err
	}
	// tar ends its archive properly even if it could not read a file, and only then fails.
	_, err = io.Copy(io.Discard, archive)
	return err
}

// UnpackIn implements backend.FileCopier.
func (b *Backend) UnpackIn(ctx context.Context, id, dir string, write func(archive io.Writer) error) error {
	if _, err := b.DescribeFile(ctx, id, dir); err != nil {
		return err
	}
	return b.unpackIn(ctx, id, dir, write)
}

func (b *Backend) unpackIn(ctx context.Context, id, dir string, write func(archive io.Writer) error) error {
	written := make(chan error, 1)
	archive := pipe(func(to io.Writer) error {
		err := write(to)
		written <- err
		return err
	})
	// Some versions of tar stop reading before the padding at the end, and the node would then wait for ever to deliver it.
	err := b.runInAnyState(ctx, id, `cd "/$1" && tar -xf -; code=$?; cat >/dev/null; exit $code`, remotecommand.StreamOptions{Stdin: archive}, dir)
	_ = archive.Close()
	if writeErr := <-written; !errors.Is(writeErr, io.ErrClosedPipe) {
		return cmp.Or(writeErr, err)
	}
	return err
}

// UserIDs implements backend.FileCopier.
func (b *Backend) UserIDs(ctx context.Context, id string) (uid, gid int, _ error) {
	var output text.FirstBytes
	if err := b.runInAnyState(ctx, id, "id -u && id -g", remotecommand.StreamOptions{Stdout: &output}); err != nil {
		return 0, 0, err
	}
	_, err := fmt.Sscan(string(output), &uid, &gid)
	return uid, gid, err
}
