package account

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/sys/user"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// newName is the name of a user whom the image does not know.
const newName = "harness"

// GiveHome makes sure that the user of a container that has not started has a name, and a home that it can write to.
// It changes only the container's own files, never those of a mount.
//
// The engine takes HOME from /etc/passwd, unless the variable is set. Where neither can be made to lead to a writable
// home, GiveHome returns another one. The container then has to be made again with that as HOME, since variables cannot change.
func (a *Account) GiveHome(ctx context.Context) (otherHome string, err error) {
	spare, home := a.spareHome(), a.user.Home
	var files []engine.File
	if !slices.ContainsFunc(a.entries, func(u user.User) bool { return u.Uid == a.user.Uid }) && a.canEditPasswd() {
		home, files = spare, append(files, a.passwdWithUser(spare))
	}
	for _, variable := range a.container.Config.Env {
		if value, isHome := strings.CutPrefix(variable, "HOME="); isHome {
			home = value
		}
	}
	if !path.IsAbs(home) {
		return spare, nil
	}
	home = path.Clean(home)
	// The spare home may be there already, as root's, if the engine has made it to hold a mount.
	missing := home == spare
	if !missing {
		dir, err := engine.StatFile(ctx, a.api, a.container.ID, home)
		switch missing = errdefs.IsNotFound(err); {
		case err != nil && !missing:
			return "", fmt.Errorf("looking at %s: %w", home, err)
		case !missing && (dir.Typeflag != tar.TypeDir || !mayWrite(a.user, dir.Header)):
			otherHome = spare
		}
	}
	if missing && a.mountOf(home) == "" {
		files = append(files, engine.File{Header: tar.Header{Name: home, Typeflag: tar.TypeDir, Mode: 0o755, Uid: a.user.Uid, Gid: a.user.Gid, ModTime: time.Now()}})
	}
	if len(files) == 0 {
		return otherHome, nil
	}
	return otherHome, engine.WriteFiles(ctx, a.api, a.container.ID, files...)
}

// name is newName, unless the image has given that name or its home to someone else.
func (a *Account) name() string {
	if slices.ContainsFunc(a.entries, func(u user.User) bool {
		return u.Uid != a.user.Uid && (u.Name == newName || u.Home == "/home/"+newName)
	}) {
		return newName + strconv.Itoa(a.user.Uid)
	}
	return newName
}

// spareHome is the home of a user who has none that works. It may be a mount itself, but is never inside one.
func (a *Account) spareHome() string {
	home := "/home/" + a.name()
	if mount := a.mountOf(home); mount != "" && mount != home {
		return "/home-" + a.name()
	}
	return home
}

// mountOf returns the destination of a mount that holds a path, or "".
func (a *Account) mountOf(file string) string {
	i := slices.IndexFunc(a.container.Mounts, func(m container.MountPoint) bool {
		return strings.HasPrefix(file+"/", path.Clean(m.Destination)+"/")
	})
	if i < 0 {
		return ""
	}
	return path.Clean(a.container.Mounts[i].Destination)
}

func (a *Account) canEditPasswd() bool {
	return a.mountOf(passwdPath) == "" && a.passwd.Linkname == ""
}

// passwdWithUser adds the user to /etc/passwd. Without an entry, ssh, git and Node.js each fail in their own way.
func (a *Account) passwdWithUser(home string) engine.File {
	content := slices.Clone(a.passwd.Content)
	if len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) {
		content = append(content, '\n')
	}
	content = fmt.Appendf(content, "%s:x:%d:%d::%s:/bin/sh\n", a.name(), a.user.Uid, a.user.Gid, home)
	header := tar.Header{Name: passwdPath, Typeflag: tar.TypeReg, Mode: a.passwd.Mode | 0o644, Uid: a.passwd.Uid, Gid: a.passwd.Gid, ModTime: time.Now()}
	return engine.File{Header: header, Content: content}
}
