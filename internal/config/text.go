package config

import (
	"errors"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// readText reads a small file as UTF-8, whichever byte order mark it was saved with.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxFileBytes {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	return content, err
}
