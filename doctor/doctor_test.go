package doctor

import (
	"context"
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func TestChecksRunTogetherAndComeInOrder(t *testing.T) {
	lastRan, never := make(chan struct{}), make(chan struct{})
	defer close(never)
	var got []string
	for _, r := range slices.Collect(runChecks(t.Context(), []check{
		{name: "waits", run: func(context.Context) Result { <-lastRan; return ok("fine") }},
		{name: "panics", run: func(context.Context) Result { panic("oops") }},
		{name: "needs", needs: []string{"panics"}},
		{name: "needs too", needs: []string{"needs"}},
		{name: "hangs", deadline: time.Millisecond, run: func(context.Context) Result { <-never; return ok("late") }},
		{name: "last", run: func(context.Context) Result { close(lastRan); return info("done") }},
	})) {
		got = append(got, r.Name+" "+string(r.Status)+": "+r.Detail)
	}
	assert.DeepEqual(t, got, []string{
		"waits ok: fine",
		"panics fail: the check crashed: oops",
		"needs skip: needs panics, which failed",
		"needs too skip: needs panics, which failed",
		"hangs warn: could not be checked: no result within 0.001s",
		"last info: done",
	})
}
