package engine

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
)

func TestStreamEndsOnlyAfterALongSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stream := NewStream(t.Context())
		for range 10 {
			time.Sleep(4 * time.Minute)
			_, err := io.WriteString(stream, "progress")
			assert.NilError(t, err)
		}
		assert.NilError(t, ctx.Err())
		<-ctx.Done()
		assert.ErrorIs(t, stream.End(ctx.Err()), TimeoutError{After: 5 * time.Minute})
	})
}

func TestHijackedConnectionThatArrivesLateIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		discarded := make(chan string)
		_, err := Hijack(t.Context(), func(context.Context) (string, error) {
			time.Sleep(time.Hour)
			return "connection", nil
		}, func(late string) { discarded <- late })
		assert.ErrorIs(t, err, TimeoutError{After: defaultTimeout})
		assert.Equal(t, <-discarded, "connection")
	})
}
