package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// neededPaths are the paths that must stay, with all that is in them, because a process works there or a link leads there.
type neededPaths map[string]reason

// reasonFor returns the reason of the nearest needed path that is, or contains, a file.
func (n neededPaths) reasonFor(f *file) reason {
	if len(n) == 0 {
		return reason{}
	}
	why, isNeeded := n[f.path()]
	for d := f.dir; d != nil && !isNeeded; d = d.parent {
		why, isNeeded = n[d.path]
	}
	return why
}

// findNeeded counts every path as needed if some links cannot be read, since those could lead anywhere.
func (sc *Scanner) findNeeded(ctx context.Context, scan *Scan, workdirs []processDir) (neededPaths, error) {
	ctx, stop := sc.withLimit(ctx)
	defer stop()
	needed, err := sc.searchLinks(ctx, scan, workdirs)
	if unread, isUnread := errors.AsType[unreadLinksError](err); isUnread {
		return neededPaths{"/": {keptLinksUnread, unread.Error()}}, nil
	}
	if err != nil && errors.Is(context.Cause(ctx), errTimeLimit) {
		return nil, fmt.Errorf("%w: use a longer --timeout", errTimeLimit)
	}
	return needed, err
}

// searchLinks reads the links of a file system only when they turn out to matter, because a mount may be very large.
func (sc *Scanner) searchLinks(ctx context.Context, scan *Scan, workdirs []processDir) (neededPaths, error) {
	var found linkListing
	searched := map[string]bool{}
	for {
		needed, reached := traceLinks(ctx, scan, workdirs, found)
		missing := slices.DeleteFunc(reached, func(fileSystem string) bool { return searched[fileSystem] })
		if len(missing) == 0 {
			return needed, ctx.Err()
		}
		more, err := sc.readLinks(ctx, missing)
		if err != nil {
			return nil, err
		}
		found.links, found.denied = append(found.links, more.links...), append(found.denied, more.denied...)
		for _, fileSystem := range missing {
			searched[fileSystem] = true
		}
	}
}
