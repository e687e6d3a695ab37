package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Status is how a check came out.
type Status string

// The statuses.
const (
	OK   Status = "ok"
	Info Status = "info"
	Warn Status = "warn"
	Fail Status = "fail"
	Skip Status = "skip"
)

// Result is a check's status with its evidence. Every warning and failure has a Fix.
type Result struct {
	Name   string
	Status Status
	Detail string
	Fix    string
	// Group is the heading that it is shown under.
	Group string `json:"-"`
}

func (s Status) saying(format string, args ...any) Result {
	return Result{Status: s, Detail: fmt.Sprintf(format, args...)}
}

func ok(format string, args ...any) Result   { return OK.saying(format, args...) }
func info(format string, args ...any) Result { return Info.saying(format, args...) }
func warn(format string, args ...any) Result { return Warn.saying(format, args...) }
func fail(format string, args ...any) Result { return Fail.saying(format, args...) }
func skip(format string, args ...any) Result { return Skip.saying(format, args...) }

func (r Result) fix(format string, args ...any) Result {
	r.Fix = fmt.Sprintf(format, args...)
	return r
}

// unreadable is the result of a check that could not get its facts.
func unreadable(err error) Result {
	return warn("could not be checked: %s", text.Joined(err)).fix("run doctor again; if this stays, look at the engine's log")
}

// findings gathers the warnings of a check that looks at several things.
type findings struct{ details, fixes []string }

func (f *findings) add(fix, format string, args ...any) {
	f.details = append(f.details, fmt.Sprintf(format, args...))
	if !slices.Contains(f.fixes, fix) {
		f.fixes = append(f.fixes, fix)
	}
}

// or returns the warnings as one, or well if there is none.
func (f *findings) or(well Result) Result {
	if len(f.details) == 0 {
		return well
	}
	return Result{Status: Warn, Detail: strings.Join(f.details, "; "), Fix: strings.Join(f.fixes, "; ")}
}
