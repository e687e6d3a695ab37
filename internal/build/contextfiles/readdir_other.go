//go:build !unix

package contextfiles

import "os"

// readDir lists a directory by name, with prefix before each. Windows gives no change time, so size and modification time decide alone.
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
		files[i] = File{Path: prefix + entry.Name(), Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().UnixNano()}
	}
	return files, nil
}
