package images

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// Each line is an image's version, then the project's.
var orders = map[order]string{
	orderOlder: `0.9 0.10; 1.2 1.2.1; v1.2.0 1.3.0; 1.9.9 2.0.0; 1.0.0-rc.2 1.0.0-rc.10; 1.0.0-rc1 1.0.0-rc2; 1.0.0-beta.3 1.0.0-rc.1
		1.0.0-rc9 1.0.0; 1.0.0-RC1 1.1.0; 1.0.0-rc.2 1.1.0-alpha; 1.2.0-gpu 1.3.0-gpu; 2025.12.31 2026.01.02; 24.04 24.10
		20.10.23 20.10.24; 1.0.2024 1.0.2025; 20260101.1 20260102.1`,
	orderNewer: `0.10 0.9; 1.0.0-rc10 1.0.0-rc9; 1.0.0 1.0.0-rc.1; 1.3.0-rc.1 1.2.0; 1.3.0-gpu 1.2.0; v1.3.0-2-gabc1234 v1.2.0`,
	orderUnknown: `1.0.0-rc9 1.0.0-rc10; v1.2.0-3-gdef5678 v1.2.0; v1.2.0 v1.2.0-3-gdef5678; v1.2.0-3-gdef5678 v1.2.0-10-g0123abc
		v1.2.0-rc.1-3-gdef5678 v1.2.0-rc.2; 1.2.0-dirty 1.2.0; 1.2.0-gpu 1.2.0; 1.2.0 1.2.0-gpu; 1.2.0-gpu 1.3.0; 1.2.0 1.3.0-gpu
		1.2.0-cpu 1.2.0-gpu; 1.2.0+cu118 1.3.0+cu121; 1.2.0-1 1.2.0; 1.2.0 1.3.0-rc.1; 1.2.0-rc.1 1.2.0-gpu; 1.0-pre1 1.0-rc1
		01.02.2026 31.01.2026; 31.01.2026 01.02.2026; 1.2.2026 15.1.2026; 01.2026 12.2025; 01.02.26 31.01.26; 15.11.26 20.10.26
		1.2.26 31.1.26; 1.15.26 12.20.25; 01.02.2026-2 31.01.2026-2; 1.2.0 2026.01; 1.1 1.05; 1.2 1.2.0; v1.2 1.2; dev 1.0; 1.0 dev
		3f2a1bc 1.10; 1.0 1.99999999999999999999`,
}

func TestOnlyACertainlyOlderVersionIsOlder(t *testing.T) {
	for want, pairs := range orders {
		for pair := range strings.FieldsFuncSeq(pairs, func(r rune) bool { return r == ';' || r == '\n' }) {
			versions := strings.Fields(pair)
			assert.Check(t, is.Equal(orderOf(versions[0], versions[1]), want), pair)
		}
	}
}

func FuzzOrder(f *testing.F) {
	f.Add("1.0.0-rc.2", "1.0.0-rc10")
	f.Add("15.11.26", "v20.10.26-gpu")
	f.Fuzz(func(t *testing.T, a, b string) {
		assert.Equal(t, orderOf(a, a), orderUnknown)
		if orderOf(a, b) == orderOlder {
			assert.Equal(t, orderOf(b, a), orderNewer)
		}
	})
}
