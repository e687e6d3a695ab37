package engine

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestOnlyKnownRuntimesShareTheKernel(t *testing.T) {
	for _, runtime := range []string{"", "runc", "io.containerd.runc.v2", "sysbox-runc", "crun", "nvidia-cdi", "oci"} {
		assert.Check(t, !HasOwnKernel(runtime), runtime)
	}
	for _, runtime := range []string{"runsc", "io.containerd.runsc.v1", "io.containerd.kata.v2", "krun", "secure"} {
		assert.Check(t, HasOwnKernel(runtime), runtime)
	}
}
