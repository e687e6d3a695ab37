package devcontainer

import (
	"path/filepath"
	"strings"
)

const workspaceVariable = "${localWorkspaceFolder}"

// path rewrites a path in devcontainer.json as one in harness.yaml.
func (r *reader) path(v value) string {
	written, dir := v.text(), r.dir
	if rest, ok := strings.CutPrefix(written, workspaceVariable); ok {
		written, dir = "./"+rest, r.workspace
	}
	return r.relative(resolve(dir, r.expandRequired(v, written)))
}

// resolve reads a backslash as a slash, as harness.yaml does.
func resolve(dir, written string) string {
	written = filepath.FromSlash(strings.ReplaceAll(written, `\`, "/"))
	if filepath.IsAbs(written) {
		return written
	}
	return filepath.Join(dir, written)
}

func (r *reader) absolute(written string) string { return resolve(r.root, written) }

// relative makes a path relative to harness.yaml, so that the file works in every checkout.
func (r *reader) relative(path string) string {
	if relative, err := filepath.Rel(r.root, path); err == nil {
		path = relative
	}
	if strings.HasPrefix(path, "~") {
		// In harness.yaml, a leading ~ means the user's home directory.
		path = "./" + path
	}
	return filepath.ToSlash(path)
}

func (r *reader) noteIfOutside(what, path string) {
	if !filepath.IsLocal(path) {
		r.notef("%s is %s, which is outside the project. The build can read every file in it.", what, path)
	}
}
