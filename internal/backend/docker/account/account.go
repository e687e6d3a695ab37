// Package account lets any user work in any image: it says whom a sandbox runs as,
// gives that user a home, and finds the mounts that the user cannot write to.
package account

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/moby/sys/user"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Host is the user that stands for whoever runs the command.
const Host = "host"

var userSyntax = regexp.MustCompile(`^[\w][\w.@$-]*(:[\w][\w.@$-]*)?$`)

// Parse checks a user as it is written in harness.yaml.
func Parse(written string) (string, error) {
	written = strings.TrimSpace(written)
	if strings.EqualFold(written, Host) {
		return Host, nil
	}
	if !userSyntax.MatchString(written) {
		return "", fmt.Errorf("%q is not a user: write host for whoever runs the command, a name, or UID:GID", written)
	}
	return written, nil
}

// Resolve returns the user to give to the engine, which does not know Host. An empty one means the image's own.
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

// IsRoot reports whether a container's user is plainly root, who can write anywhere.
func IsRoot(written string) bool {
	name, _, _ := strings.Cut(written, ":")
	return name == "" || name == "0" || name == "root"
}

// Account is the user of one container, as the container's own files describe it.
type Account struct {
	api       client.APIClient
	container *container.InspectResponse
	user      user.ExecUser
	passwd    engine.File
	entries   []user.User
}

// ErrUnknownUser is the error of a user or group name that the image does not have.
var ErrUnknownUser = errors.New("the image has no such user or group")

const passwdPath = "/etc/passwd"

// Read looks a container's user up as the engine does when it starts the container.
func Read(ctx context.Context, api client.APIClient, c *container.InspectResponse) (*Account, error) {
	passwd, err := readIfThere(ctx, api, c.ID, passwdPath)
	if err != nil {
		return nil, err
	}
	groups, err := readIfThere(ctx, api, c.ID, "/etc/group")
	if err != nil {
		return nil, err
	}
	entries, err := user.ParsePasswd(bytes.NewReader(passwd.Content))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", passwdPath, err)
	}
	found, err := user.GetExecUser(c.Config.User, nil, bytes.NewReader(passwd.Content), bytes.NewReader(groups.Content))
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrUnknownUser, c.Config.User)
	}
	return &Account{api: api, container: c, user: *found, passwd: passwd, entries: entries}, nil
}

func readIfThere(ctx context.Context, api client.APIClient, id, path string) (engine.File, error) {
	file, err := engine.ReadFile(ctx, api, id, path)
	if err != nil && !errdefs.IsNotFound(err) {
		return file, fmt.Errorf("reading %s: %w", path, err)
	}
	return file, nil
}

// mayWrite goes by a file's owner and mode alone.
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
