package registry

import (
	"context"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// aptSources prints the address of each source, and reads the files that list mirrors. It works before the first
// "apt-get update", and for any user.
const aptSources = `sources=$(apt-get indextargets --no-release-info --format '$(REPO_URI)') || exit
printf '%s\n' "$sources" | sort -u | while read -r source; do
	case $source in
	mirror+file:*) list=${source#mirror+file:}; sed 's/^/source /' "${list%/}"; echo ;;
	*) printf 'source %s\n' "$source" ;;
	esac
done`

var (
	aptSource      = lazy.Regexp(`(?m)^source ([^\s#]\S*)`)
	aptLocalSource = lazy.Regexp(`^(file|copy|cdrom):`)
)

func askApt(ctx context.Context, place Place, _ Project, answer *Answer) error {
	output, err := place.run(ctx, command{args: []string{"sh", "-c", aptSources}})
	for _, source := range aptSource().FindAllStringSubmatch(output, -1) {
		switch address := source[1]; {
		case strings.HasPrefix(address, "mirror"):
			answer.notef("A source is left out, because it downloads its list of mirrors. Name one mirror in its place.")
		case !aptLocalSource().MatchString(address):
			answer.add("a source of packages", address)
		}
	}
	return err
}
