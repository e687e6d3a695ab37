package storage

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// resolveScript prints where each path really is, and every mount that the kernel knows.
const resolveScript = `for p; do (cd -P -- "$p" 2>/dev/null && printf '%s' "$PWD"); printf '\0'; done
while read -r _ _ _ _ point _; do printf '%b\0' "$point"; done </proc/self/mountinfo`

// resolveLinks moves the mounts and the working directory to where links have put them.
func (sc *Scanner) resolveLinks(ctx context.Context, scan *Scan) error {
	paths := []string{path.Clean("/" + sc.Sandbox.Details.Config.WorkingDir)}
	for _, m := range scan.mounts {
		paths = append(paths, m.path)
	}
	out, err := engine.Script{Text: resolveScript, Args: paths, User: "0"}.Output(ctx, sc.API, sc.Sandbox.ID)
	if err != nil {
		return err
	}
	resolved := strings.Split(out, "\x00")
	if len(resolved) <= len(paths) {
		return engine.ErrNoShell
	}
	if path.IsAbs(resolved[0]) && resolved[0] != "/" {
		scan.tree.places.exact[resolved[0]] = Workspace
	}
	for i := range scan.mounts {
		scan.mounts[i].path = cmp.Or(resolved[i+1], scan.mounts[i].path)
	}
	for _, point := range resolved[len(paths):] {
		if m := scan.mountOf(point); len(point) > 1 && (m == nil || m.volume != "" && m.path != point) {
			scan.mounts = append(scan.mounts, mountPoint{path: point})
		}
	}
	slices.SortFunc(scan.mounts, func(a, b mountPoint) int { return strings.Compare(a.path, b.path) })
	return nil
}

// placesScript takes CATEGORY:PATTERN, and prints the category and real path of each match.
const placesScript = `IFS=
for entry; do for p in ${entry#*:}; do
	if cd -P -- "$p" 2>/dev/null; then p=$PWD; elif [ -e "$p" ]; then p=$(readlink -f -- "$p"); else continue; fi
	printf '%s:%s\0' "${entry%%:*}" "$p"
done; done; true`

// resolvePlaces protects what a link has moved, as when ~/.claude leads to a directory under /tmp.
// A link never makes its target easier to remove.
func (sc *Scanner) resolvePlaces(ctx context.Context, known places) error {
	guarded := map[Cleanability][]string{}
	for place, category := range known.all {
		guarded[category.Cleanability()] = append(guarded[category.Cleanability()], string(category)+":"+place)
	}
	out, err := engine.Script{Text: placesScript, Args: slices.Concat(guarded[None], guarded[Confirm]), User: "0"}.Output(ctx, sc.API, sc.Sandbox.ID)
	for entry := range strings.SplitSeq(out, "\x00") {
		name, place, _ := strings.Cut(entry, ":")
		category, unknown := ParseCategory(name)
		if unknown != nil || !path.IsAbs(place) || place == "/" {
			continue
		}
		if had := known.around(place); had.Cleanability() == Safe || category.Cleanability() == None && (had == Other || had.Cleanability() == Confirm) {
			known.exact[place] = category
		}
	}
	return err
}
