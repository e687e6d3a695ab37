package git

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// BranchPrefix starts the name of every branch that the plugin writes.
const BranchPrefix = "harness/"

// unsafeInBranch matches what git refuses in the name of a branch, and what a shell would need quoted.
var unsafeInBranch = lazy.Regexp(`[^\pL\pN._-]+|\.{2,}|^\.|\.$|\.lock$`)

// BranchPart turns any text into a part of a branch's name that has no slash.
func BranchPart(name string) string {
	const longest = 100
	if len(name) > longest {
		name = strings.ToValidUTF8(name[:longest], "")
	}
	return unsafeInBranch().ReplaceAllString(name, "-")
}

// BranchOf is the branch that a sandbox's work is on.
func BranchOf(sandboxName string) string { return BranchPrefix + BranchPart(sandboxName) }

// scpAddress matches USER@HOST:PATH. A host has two letters or more, unlike a Windows drive.
var scpAddress = lazy.Regexp(`^([\w.-]+@)?[\w.-]{2,}:[^:@]+$`)

// PublicURL returns a remote's address without credentials.
// It returns "" for a path on this machine, and for an address in which credentials cannot be told from the rest.
func PublicURL(address string) string {
	if scpAddress().MatchString(address) && !strings.Contains(address, "://") {
		return address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || strings.Contains(parsed.Path, "@") && parsed.User == nil && parsed.Port() != "" {
		return ""
	}
	public := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}
	// Over HTTP, a token is often given as the user's name.
	if strings.Contains(parsed.Scheme, "ssh") && parsed.User != nil {
		public.User = url.User(parsed.User.Username())
	}
	return public.String()
}

// LFSObjects is the directory in which a repository stores the content of its Git LFS files.
func LFSObjects(ctx context.Context, commonDir string) string {
	storage, _ := Repository{Dir: commonDir}.Output(ctx, "config", "--path", "--default", "lfs", "lfs.storage")
	if !filepath.IsAbs(storage) {
		storage = filepath.Join(commonDir, storage)
	}
	return filepath.Join(storage, "objects")
}

// LFSPath is the path of an object in that directory.
func LFSPath(id string) string { return id[:2] + "/" + id[2:4] + "/" + id }
