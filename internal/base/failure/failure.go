// Package failure makes errors that callers can match, without the matched error's own words in the message.
package failure

import "fmt"

type kindError struct {
	error

	kind error
}

func (e kindError) Unwrap() []error { return []error{e.error, e.kind} }

// New is fmt.Errorf for an error that also matches kind.
func New(kind error, format string, args ...any) error {
	return WithKind(kind, fmt.Errorf(format, args...))
}

// WithKind makes err match kind too, and leaves its message as it is. It returns nil if err is nil.
func WithKind(kind, err error) error {
	if err == nil {
		return nil
	}
	return kindError{err, kind}
}
