package lifecycle

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/sandbox"
)

func (w *world) admission(c Creation) *Admission {
	return &Admission{
		Store: w.Backend, Meter: w.Backend, Host: w.remover().Host, Project: "shop",
		ID: c.Labels[sandbox.LabelID], Need: c.Limits.MemoryBytes,
	}
}

func TestWaitersNeverTakeMoreMemoryThanThereIs(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, method := range []fake.Method{fake.ListMarks, fake.WriteMark, fake.ReadMemory, fake.Create, fake.Start} {
			w.Before(method, func() error { time.Sleep(30 * time.Millisecond); return nil })
		}
		var waiters sync.WaitGroup
		for i := range 12 {
			waiters.Go(func() {
				time.Sleep(time.Duration(i) * 10 * time.Millisecond)
				c := w.creation(fmt.Sprint("box-", i), "sleep", "60")
				c.Limits.MemoryBytes = 3 << 30
				admission := w.admission(c)
				assert.Check(w, admission.Wait(w.Context(), func(backend.Memory) {}))
				w.start(c)
				assert.Check(w, admission.Release(w.Context()))

				memory, _ := w.ReadMemory(w.Context(), 0, false)
				assert.Check(w, memory.Used <= memory.Total)
			})
		}
		waiters.Wait()
		assert.Check(w, is.Len(w.Contents(), 12), "every waiter got its turn, and no claim is left")
	})
}

func TestAWaitThatIsCancelledLeavesNoClaim(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.creation("a", "sleep", "600")
		c.Limits.MemoryBytes = 5 << 30
		w.start(c)
		admission := w.admission(c)
		admission.ID = "another"
		memory, fits, err := admission.Check(w.Context())
		assert.Check(w, err == nil && !fits && memory.Free() == 3<<30)

		ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
		defer cancel()
		var told int
		assert.Check(w, is.ErrorIs(admission.Wait(ctx, func(backend.Memory) { told++ }), context.DeadlineExceeded))
		assert.Check(w, told > 0)
		w.contains("a")
	})
}
