package clone

import (
	"context"
	"strconv"
	"strings"

	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

// Size estimates what a checkout of HEAD takes on the engine's disk: its files, and its history.
func Size(ctx context.Context, dir string) (int64, error) {
	source, err := git.Find(ctx, dir)
	if err != nil {
		return 0, err
	}
	commit, err := resolve(ctx, source, Options{})
	if err != nil {
		return 0, err
	}
	// Here, a partial clone cannot fetch what it lacks.
	staging, err := git.NewTemporary(source.CommonDir, commit)
	if err != nil {
		return 0, err
	}
	defer staging.Remove()
	files, err := staging.Output(ctx, "ls-tree", "-r", "-l", "-z", commit)
	if err != nil {
		return 0, err
	}
	const block = 4096
	var total int64
	for _, line := range git.Fields(files) {
		// A line has a mode, a type, an ID, a size and a name.
		size, _ := strconv.ParseInt(strings.Fields(line)[3], 10, 64)
		total += (size + block - 1) / block * block
	}
	history, err := staging.Output(ctx, "rev-list", "--objects", "--disk-usage", "--missing=allow-any", commit)
	size, _ := strconv.ParseInt(history, 10, 64)
	return total + size, err
}
