//go:build throwaway && agents

package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// npmRegistry serves the files that hack/npm-packages has downloaded.
type npmRegistry struct {
	packages string
	// latest is a folder in which a test writes, for a package, the version that is to be its latest.
	latest string
}

// npmFileName is how hack/npm-packages spells a package's name in the names of files.
func npmFileName(name string) string {
	return strings.ReplaceAll(strings.TrimPrefix(name, "@"), "/", "+")
}

func (n npmRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, tarball, wantsTarball := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/-/")
	if wantsTarball {
		version := strings.TrimPrefix(tarball, filepath.Base(name)+"-")
		http.ServeFile(w, r, filepath.Join(n.packages, npmFileName(name)+"@"+filepath.Base(version)))
		return
	}
	versions, err := n.versions(name)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if len(versions) == 0 {
		http.NotFound(w, r)
		return
	}
	tags := map[string]string{}
	if latest, err := os.ReadFile(filepath.Join(n.latest, npmFileName(name))); err == nil {
		tags["latest"] = string(latest)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{"name": name, "dist-tags": tags, "versions": versions})
}

// versions returns the manifest of each downloaded version of a package.
func (n npmRegistry) versions(name string) (map[string]object, error) {
	prefix := filepath.Join(n.packages, npmFileName(name)+"@")
	files, err := filepath.Glob(prefix + "*.json")
	if err != nil {
		return nil, err
	}
	versions := map[string]object{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		var manifest object
		if err := json.Unmarshal(content, &manifest); err != nil {
			return nil, err
		}
		version := strings.TrimSuffix(strings.TrimPrefix(file, prefix), ".json")
		manifest["dist"].(object)["tarball"] = "http://" + npmHost + "/" + name + "/-/" + filepath.Base(name) + "-" + version + ".tgz"
		versions[version] = manifest
	}
	return versions, nil
}
