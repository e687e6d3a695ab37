package backend

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// This file has the commands that find and read work from inside a sandbox whose files nothing outside can see.

// findScript passes each .git and each HEAD to checkScript. It takes that script, its first argument, and tests for
// the directories to leave out. find exits with code 1 for a file that is gone or that the user cannot read, but also if
// it could not start the script. Only its messages tell the two apart.
const findScript = `command -v find >/dev/null || { echo "its image has no find to look for them with" >&2; exit 1; }
check=$1 born=$2; shift 2
exec 3>&1
messages=$(LC_ALL=C find / \( -path /proc -o -path /sys -o -path /dev "$@" \) -prune -o \
	\( -name .git -prune -o -name HEAD -type f \) -exec sh -c "$check" sh "$born" {} + 2>&1 >&3)
code=$?
set -f; IFS='
'
for message in $messages; do
	case $message in *'Permission denied' | *'No such file or directory') ;; *) echo "$message" >&2; exit 1 ;; esac
done
[ $code = 0 ] || { [ $code = 1 ] && [ -n "$messages" ]; }`

// checkScript prints the repositories that have changed since a file was made. A bare repository is known by its HEAD.
const checkScript = `born=$1; shift
for found; do
	dir=${found%/*}
	case $found in */HEAD) found=$dir; [ -d "$dir/objects" ] && [ -d "$dir/refs" ] || continue ;; esac
	if [ ! -e "$born" ] || find "${dir:-/}" -newer "$born" | read -r _; then printf '%s\0' "$found"; fi
done`

// FindCommand prints a sandbox's repositories for ParseFound. One in which nothing is newer than bornFile came with
// the image, and is left out. If there is no such file, all of them are printed.
func FindCommand(bornFile string, leftOut ...string) []string {
	command := []string{"sh", "-c", findScript, "sh", checkScript, bornFile}
	for _, dir := range leftOut {
		command = append(command, "-o", "-path", dir)
	}
	return command
}

// ParseFound returns Repositories.GitDirs.
func ParseFound(output string) (gitDirs []string) {
	for gitDir := range strings.SplitSeq(output, "\x00") {
		if gitDir != "" {
			gitDirs = append(gitDirs, path.Clean(gitDir))
		}
	}
	slices.Sort(gitDirs)
	return slices.Compact(gitDirs)
}

// Command runs the reading's script with none of the sandbox's variables, and with a scratch directory inside dir.
func (r Reading) Command(dir string) []string {
	const withScratch = `scratch=$1; shift; mkdir "$scratch" || exit 1; cd /; env -i "PATH=$PATH" "$@"; code=$?; rm -rf "$scratch"; exit $code`
	scratch := dir + "/harness-scratch-" + NewID()
	return slices.Concat([]string{"sh", "-c", withScratch, "sh", scratch, ScratchVariable + "=" + scratch},
		r.Env, []string{"sh", "-c", r.Script, "sh"}, r.Args)
}

// ScriptError is the error of one of the plugin's own scripts that has exited. It is nil for the code 0.
func ScriptError(code int, stderr text.FirstBytes) error {
	switch code {
	case 0:
		return nil
	case 127:
		return ErrNoGit
	}
	return fmt.Errorf("a script that was run for it exited with code %d: %s", code, stderr)
}
