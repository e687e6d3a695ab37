package images

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestOnlyARaceForATagIsRetried(t *testing.T) {
	race := errors.New(`failed to solve: image "docker.io/library/shop-agent:2.0": already exists`)
	for _, c := range []struct {
		results []error
		want    error
	}{
		{[]error{nil}, nil},
		{[]error{errFault}, errFault},
		{[]error{race, race, nil}, nil},
		{[]error{race, errFault}, errFault},
		{[]error{race, race, race, race, race}, race},
	} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			err := retryOnTagRace(t.Context(), func(isRetry bool) error {
				assert.Check(t, is.Equal(isRetry, tries > 0))
				time.Sleep(time.Hour)
				tries++
				return c.results[tries-1]
			})
			assert.Check(t, is.ErrorIs(err, c.want))
			assert.Check(t, is.Equal(tries, len(c.results)))
		})
	}
}
