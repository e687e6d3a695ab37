//go:build throwaway

package e2e

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestBuildCacheGoesOnlyWhenAskedFor(t *testing.T) {
	_, p := alone(t)
	p.write("Dockerfile", "FROM "+base+"\nRUN head -c 5000000 /dev/urandom >/big\n")
	id := p.build()
	p.checkStatus(p.doctor("--no-probe")["build-cache"], "info", "MB in all")
	assert.Check(t, is.Regexp(`would free at least [\d.]+k?B`, p.doctor("--no-probe")["build-cache"].Detail), "an image holds the layer")
	p.docker("rmi", id)
	p.must("limits", "set", "--default", "--pids", "77")
	p.prune("-f")
	assert.Check(t, is.Regexp(`would free at least (5|10)[\d.]*MB`, p.doctor("--no-probe")["build-cache"].Detail))

	freed := *p.prune("-f", "--build-cache")["build cache"].FreedBytes
	// The containerd store holds a layer twice: packed and unpacked.
	assert.Check(t, freed >= 5_000_000 && freed < 10_500_000, "freed %d", freed)
	p.checkStatus(p.doctor("--no-probe")["build-cache"], "ok", "would free nothing")

	p.docker("system", "prune", "-f", "--volumes")
	p.must("limits", "ls").says("77", "recorded on the engine")
}
