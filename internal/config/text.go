package config

import (
	"errors"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// ReadText reads a file of up to 1 MiB and returns it as UTF-8. The file may be UTF-16 if it has a byte order mark.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		// Callers name the file themselves, so the path is taken out of the error.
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
