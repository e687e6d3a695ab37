package docker

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/moby/moby/api/types/container"
)

// readLayer lists a stopped sandbox's changes from its writable layer, which is the first of the directories.
// That takes a small part of the time that the engine needs, because the engine walks the whole image.
//
// It fails unless the engine is on this machine and this user may read its data. The directory has a random name, so
// it cannot be another engine's.
func readLayer(dirs []string) (changes []container.FilesystemChange, _ error) {
	if len(dirs) == 0 {
		return nil, fs.ErrNotExist
	}
	layer, err := os.OpenRoot(dirs[0])
	if err != nil {
		return nil, err
	}
	defer layer.Close()
	inImage := map[string]bool{".": true}
	err = fs.WalkDir(layer.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		change := container.FilesystemChange{Path: "/" + name, Kind: container.ChangeAdd}
		switch {
		// This is how the overlay file system records a deletion.
		case entry.Type()&fs.ModeCharDevice != 0:
			change.Kind = container.ChangeDelete
		case entry.IsDir() && inImage[path.Dir(name)] && slices.ContainsFunc(dirs[1:], func(lower string) bool {
			info, err := os.Lstat(filepath.Join(lower, name))
			return err == nil && info.IsDir()
		}):
			change.Kind, inImage[name] = container.ChangeModify, true
		}
		changes = append(changes, change)
		return nil
	})
	return changes, err
}

// mayBeInLayers reports false only if it is certain that no layer has the file.
func mayBeInLayers(dirs []string, file string) bool {
	return len(dirs) == 0 || slices.ContainsFunc(dirs, func(dir string) bool {
		_, err := os.Lstat(filepath.Join(dir, file))
		return !os.IsNotExist(err)
	})
}
