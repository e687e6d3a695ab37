package refusal

import (
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadOpenShellLog returns the refusals in the output of "openshell logs", under the given name of a sandbox.
// It also reads UTF-16, which is how PowerShell saves a command's output.
func ReadOpenShellLog(in io.Reader, sandbox string) ([]Refusal, error) {
	log := NewOpenShell()
	lines := Lines(log.Add)
	_, err := io.Copy(lines, transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if err = errors.Join(err, lines.Close()); err != nil {
		return nil, err
	}
	return log.List(sandbox), nil
}
