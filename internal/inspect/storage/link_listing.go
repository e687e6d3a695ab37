package storage

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// linksScript prints "PATH NUL TARGET NEWLINE NUL" for each symbolic link on the file systems that it is given.
// busybox's find has no -printf and needs a process for each link, which is too slow to do everywhere.
// The exit code 1 of find means that it has printed an error, and a higher one that it was killed.
const linksScript = `if find / -maxdepth 0 -printf '' 2>/dev/null; then
	find "$@" -xdev -type l -printf '%p\0%l\n\0'
else
	find "$@" -xdev -type l -exec sh -c 'for link; do
		printf "%s\0" "$link"
		readlink "$link" || [ ! -L "$link" ] || echo "$link cannot be read" >&2
		printf "\0"
	done' sh {} +
fi
[ $? -le 1 ]`

// link is a symbolic link. Its path is clean and absolute, and its target is as it was written.
type link struct{ path, target string }

// linkListing is the result of a search for links.
type linkListing struct {
	links []link
	// denied are the directories that may not be read, so any links in them are missing.
	denied []string
}

// unreadLinksError says that links may be missing from a listing, and that it is not known where.
type unreadLinksError struct{ message string }

func (e unreadLinksError) Error() string { return e.message }

// readLinks searches the file systems that are mounted at some paths.
func (sc *Scanner) readLinks(ctx context.Context, fileSystems []string) (linkListing, error) {
	var messages errorMessages
	script := engine.Script{Text: linksScript, Args: fileSystems, User: rootUser, Stderr: &messages}
	out, err := script.Output(engine.Slow(ctx), sc.API, sc.Sandbox.ID)
	if err != nil {
		return linkListing{}, err
	}
	links, linksErr := parseLinks(out)
	denied, deniedErr := messages.deniedPaths()
	return linkListing{links, denied}, cmp.Or(deniedErr, linksErr)
}

// parseLinks reads what linksScript prints.
func parseLinks(out string) ([]link, error) {
	var links []link
	for out != "" {
		p, rest, _ := strings.Cut(out, "\x00")
		target, rest, isComplete := strings.Cut(rest, "\x00")
		if !isComplete || !path.IsAbs(p) || len(p)+len(target) > maxPath {
			return nil, unreadLinksError{"the list of links is incomplete"}
		}
		// A link that was removed during the search has no target.
		if target = strings.TrimSuffix(target, "\n"); target != "" {
			links = append(links, link{path.Clean(p), target})
		}
		out = rest
	}
	return links, nil
}

// errorMessages are what linksScript prints on its standard error.
type errorMessages struct{ text []byte }

// maxMessageBytes keeps a sandbox from filling the client's memory.
const maxMessageBytes = 1 << 20

func (e *errorMessages) Write(p []byte) (int, error) {
	if len(e.text) < maxMessageBytes {
		e.text = append(e.text, p...)
	}
	return len(p), nil
}

// deniedMessage matches the words of both GNU's and busybox's find, unless the path had to be escaped.
var deniedMessage = lazy.Regexp(`^find: '?(/[^'\\]*)'?: Permission denied$`)

// deniedPaths returns the paths that find was not allowed to read. It fails if anything else went wrong,
// except that a file was removed during the search.
func (e *errorMessages) deniedPaths() ([]string, error) {
	if len(e.text) >= maxMessageBytes {
		return nil, unreadLinksError{"the search for links printed too many errors"}
	}
	var denied []string
	for line := range strings.Lines(string(e.text)) {
		line = strings.TrimSuffix(line, "\n")
		if match := deniedMessage().FindStringSubmatch(line); match != nil {
			denied = append(denied, path.Clean(match[1]))
		} else if !strings.HasSuffix(line, "No such file or directory") {
			return nil, unreadLinksError{fmt.Sprintf("%.200s", line)}
		}
	}
	return denied, nil
}
