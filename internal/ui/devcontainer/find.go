package devcontainer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const (
	folderName = ".devcontainer"
	fileName   = "devcontainer.json"
)

// Found contains the paths of a project's dev containers.
type Found struct {
	// Default is the one that editors open, or else the only one. It is empty if the user has to choose.
	Default string
	Others  []string
}

// Find looks in the places that the specification lists, and then for a Dockerfile that has no devcontainer.json.
func Find(root string) Found {
	folder := filepath.Join(root, folderName)
	usual := regularFiles(filepath.Join(folder, fileName), filepath.Join(root, "."+fileName))
	var named []string
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		named = append(named, regularFiles(filepath.Join(folder, entry.Name(), fileName))...)
	}
	all := slices.Concat(usual, named)
	if len(all) == 0 {
		all = regularFiles(filepath.Join(folder, "Dockerfile"))
	}
	if len(usual) > 0 || len(all) == 1 {
		return Found{Default: all[0], Others: all[1:]}
	}
	return Found{Others: all}
}

// Locate returns the devcontainer.json that a path stands for: the file itself, or the one in that directory.
func Locate(path string) (string, error) {
	if files := regularFiles(path, filepath.Join(path, fileName)); len(files) > 0 {
		return files[0], nil
	}
	return "", fmt.Errorf("%s is not a %s, or a directory that contains one", path, fileName)
}

func regularFiles(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular()
	})
}

// workspaceOf returns the directory that an editor would open with a devcontainer.json.
func workspaceOf(file string) string {
	dir := filepath.Dir(file)
	for _, folder := range []string{dir, filepath.Dir(dir)} {
		if filepath.Base(folder) == folderName {
			return filepath.Dir(folder)
		}
	}
	return dir
}
