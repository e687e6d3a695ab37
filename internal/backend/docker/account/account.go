// Package account lets any user work in any image. It decides which user a sandbox runs as,
// gives that user a home directory, and finds the mounts that the user cannot write to.
package account

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/moby/sys/user"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// Host is the special user name that means the user who runs the command.
const Host = "host"

var userSyntax = lazy.Regexp(`^[\w][\w.@$-]*(:[\w][\w.@$-]*)?$`)

// Parse checks a user as it is written in harness.yaml.
func Parse(written string) (string, error) {
	written = strings.TrimSpace(written)
	if strings.EqualFold(written, Host) {
		return Host, nil
	}
	if !userSyntax().MatchString(written) {
		return "", fmt.Errorf("%q is not a user: write a name, UID:GID, or host for the user who runs the command", written)
	}
	return written, nil
}

// Resolve returns the user to give to the engine, with Host replaced by numeric IDs.
// An empty result means the image's own user.
func Resolve(written string, host engine.Host) string {
	switch {
	case written != Host:
		return written
	case host.Rootless():
		// A rootless engine shows the files of the person who runs it as root's.
		return "0:0"
	case os.Getuid() < 0:
		// Windows has no user IDs, and its mounts let anyone write.
		return ""
	case os.Getuid() == 0 && os.Getenv("SUDO_UID") != "" && os.Getenv("SUDO_GID") != "":
		return os.Getenv("SUDO_UID") + ":" + os.Getenv("SUDO_GID")
	}
	return fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
}

// IsRoot reports whether a container's user is root, judging by the name alone.
func IsRoot(written string) bool {
	name, _, _ := strings.Cut(written, ":")
	return name == "" || name == "0" || name == "root"
}

// Account is the user of one container, as the container's own files describe it.
type Account struct {
	api       client.APIClient
	container *container.InspectResponse
	user      user.ExecUser
	// passwd is the file /etc/passwd, and entries are the users in it.
	passwd  engine.File
	entries []user.User
	// owned is the destination of a mount that is about to be given to the user.
	owned string
}

// IDs returns the user's ID, and that of its group.
func (a *Account) IDs() (uid, gid int) { return a.user.Uid, a.user.Gid }

// WillOwn makes GiveVolumes and Denials leave out a mount, because it is about to be given to the user.
func (a *Account) WillOwn(destination string) { a.owned = destination }

// ErrUnknownUser is the error of a user or group name that the image does not have.
var ErrUnknownUser = errors.New("the image has no such user or group")

const passwdPath = "/etc/passwd"

// Read looks up a container's user in the same way as the engine does when it starts the container.
func Read(ctx context.Context, api client.APIClient, c *container.InspectResponse) (*Account, error) {
	passwd, err := readIfExists(ctx, api, c.ID, passwdPath)
	if err != nil {
		return nil, err
	}
	groups, err := readIfExists(ctx, api, c.ID, "/etc/group")
	if err != nil {
		return nil, err
	}
	entries, err := user.ParsePasswd(bytes.NewReader(passwd.Content))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", passwdPath, err)
	}
	found, err := user.GetExecUser(c.Config.User, nil,
		bytes.NewReader(passwd.Content), bytes.NewReader(groups.Content))
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrUnknownUser, c.Config.User)
	}
	return &Account{api: api, container: c, user: *found, passwd: passwd, entries: entries}, nil
}

func readIfExists(ctx context.Context, api client.APIClient, id, path string) (engine.File, error) {
	file, err := engine.ReadFile(ctx, api, id, path)
	if err != nil && !errdefs.IsNotFound(err) {
		return file, fmt.Errorf("reading %s: %w", path, err)
	}
	return file, nil
}

// mayWrite reports whether a user can write to a file, judging by its owner and mode alone.
func mayWrite(u user.ExecUser, file tar.Header) bool {
	needed := int64(0o2)
	if file.Typeflag == tar.TypeDir {
		needed |= 0o1
	}
	switch {
	case u.Uid == 0:
		return true
	case file.Uid == u.Uid:
		needed <<= 6
	case file.Gid == u.Gid || slices.Contains(u.Sgids, file.Gid):
		needed <<= 3
	}
	return file.Mode&needed == needed
}
