package failure

import (
	"errors"
	"io/fs"
	"testing"

	"gotest.tools/v3/assert"
)

var errKind = errors.New("words that are never shown")

func TestAnErrorMatchesItsKindAndItsCause(t *testing.T) {
	err := New(errKind, "reading %s: %w", "a", fs.ErrNotExist)
	assert.Error(t, err, "reading a: file does not exist")
	assert.ErrorIs(t, err, errKind)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestSuccessHasNoKind(t *testing.T) {
	assert.NilError(t, WithKind(errKind, nil))
}
