package dockertest

import (
	"fmt"

	"github.com/containerd/errdefs"
)

// daemonError has the text and the errdefs kind that the real client gives to an error response.
type daemonError struct {
	kind    error
	message string
}

func (e daemonError) Error() string { return "Error response from daemon: " + e.message }
func (e daemonError) Unwrap() error { return e.kind }

// NotFound returns the error of a 404 response.
func NotFound(message string) error { return daemonError{errdefs.ErrNotFound, message} }

// Conflict returns the error of a 409 response.
func Conflict(message string) error { return daemonError{errdefs.ErrConflict, message} }

func refuse(kind error, format string, args ...any) error {
	return daemonError{kind, fmt.Sprintf(format, args...)}
}
