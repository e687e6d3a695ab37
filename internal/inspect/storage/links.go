package storage

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// resolveScript prints the real path of each argument, and then every mount point that the kernel knows.
// Each ends with a NUL, and an argument that is not a directory gives an empty path.
const resolveScript = `for p; do (cd -P -- "$p" 2>/dev/null && printf '%s' "$PWD"); printf '\0'; done
while read -r _ _ _ _ point _; do printf '%b\0' "$point"; done </proc/self/mountinfo`

// resolveMounts follows the symbolic links in the paths of the working directory and the mounts.
// It also adds the mounts that only the kernel knows about.
func (sc *Scanner) resolveMounts(ctx context.Context, scan *Scan) error {
	paths := []string{path.Clean("/" + sc.Sandbox.Details.Config.WorkingDir)}
	for _, m := range scan.mounts {
		paths = append(paths, m.path)
	}
	out, err := engine.Script{Text: resolveScript, Args: paths, User: rootUser}.Output(ctx, sc.API, sc.Sandbox.ID)
	if err != nil {
		return err
	}
	printed := strings.Split(out, "\x00")
	if len(printed) <= len(paths) {
		return engine.ErrNoShell
	}
	workdir, realPaths, kernelMounts := printed[0], printed[1:len(paths)], printed[len(paths):]
	if path.IsAbs(workdir) && workdir != "/" {
		scan.tree.places.exact[workdir] = Workspace
	}
	for i, realPath := range realPaths {
		scan.mounts[i].path = cmp.Or(realPath, scan.mounts[i].path)
	}
	for _, point := range kernelMounts {
		m := scan.mountOf(point)
		accountedFor := m != nil && (!m.isVolume() || m.path == point)
		if len(point) > 1 && !accountedFor {
			scan.mounts = append(scan.mounts, mountPoint{path: point})
		}
	}
	sortMounts(scan.mounts)
	scan.fileSystems = slices.DeleteFunc(kernelMounts, func(point string) bool { return !path.IsAbs(point) })
	for _, m := range scan.mounts {
		scan.fileSystems = append(scan.fileSystems, m.path)
	}
	slices.Sort(scan.fileSystems)
	return nil
}

// placesScript takes arguments of the form CATEGORY:PATTERN. It prints CATEGORY:PATH with the real path of each match.
const placesScript = `IFS=
for entry; do for p in ${entry#*:}; do
	if cd -P -- "$p" 2>/dev/null; then p=$PWD; elif [ -e "$p" ]; then p=$(readlink -f -- "$p"); else continue; fi
	printf '%s:%s\0' "${entry%%:*}" "$p"
done; done; true`

// protectLinkTargets gives the target of a protected place the same category, as when ~/.claude is a symbolic link
// to a directory below /tmp. A link never makes its target easier to remove.
func (sc *Scanner) protectLinkTargets(ctx context.Context, known places) error {
	groups := known.byCleanability()
	script := engine.Script{Text: placesScript, Args: slices.Concat(groups[None], groups[Confirm]), User: rootUser}
	out, err := script.Output(ctx, sc.API, sc.Sandbox.ID)
	if err != nil {
		return err
	}
	for entry := range strings.SplitSeq(out, "\x00") {
		name, target, _ := strings.Cut(entry, ":")
		category, err := ParseCategory(name)
		if err != nil || !path.IsAbs(target) || target == "/" {
			continue
		}
		current := known.categoryOf(target)
		// Replacing Other with a category that is never removed either changes only how the files are listed.
		describesBetter := current == Other && category.Cleanability() == None
		if category.betterProtectedThan(current) || describesBetter {
			known.exact[target] = category
		}
	}
	return nil
}
