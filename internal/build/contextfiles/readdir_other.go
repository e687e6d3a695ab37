//go:build !unix

package contextfiles

import "os"

// readDir lists a directory, sorted by name, and puts prefix before each name.
// Windows has no change time, so only the size and the modification time show that a file was touched.
func readDir(path, prefix string) (Listing, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	files := make(Listing, len(entries))
	for i, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		files[i] = File{
			Path: prefix + entry.Name(), Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().UnixNano(),
		}
	}
	return files, nil
}
