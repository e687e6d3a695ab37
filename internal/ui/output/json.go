package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// jsonLines writes each row as a JSON object on its own line.
func jsonLines[T any](w io.Writer, rows []T) error {
	for _, row := range rows {
		if err := JSON(w, row, ""); err != nil {
			return err
		}
	}
	return nil
}

// JSON writes one value. It also escapes the control characters that JSON itself allows, such as U+009B.
func JSON[T any](w io.Writer, value T, indent string) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	safe := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r != '\n' && text.Unsafe(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = append(safe, string(r)...)
		}
	}
	_, err := w.Write(safe)
	return err
}
