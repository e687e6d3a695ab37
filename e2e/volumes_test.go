package e2e

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestAPlanNamesTheVolumesThatGo(t *testing.T) {
	p := parallel(t)
	const fill = "head -c 50000000 /dev/zero >/data/work"
	volumeOf := func(name string) string { return p.inspect(name, "{{(index .Mounts 0).Name}}") }
	alone, shared := volumeOf(p.exited("alone", fill, "-v", "/data")), volumeOf(p.exited("shared", fill, "-v", "/data"))
	heir := p.exited("heir", "true", "--volumes-from", p.container("shared"))
	p.must("sandboxes", "keep", heir)

	named := "with volume /data (" + alone[:12] + ", 50MB)"
	p.must("prune", "--dry-run", "--min-age", "0").
		says(named, shared[:12]+", 50MB, stays while another container uses it", "with 1 anonymous volume")
	pruned := p.prune("-f", "--min-age", "0")
	assert.Check(t, *pruned["alone"].FreedBytes >= 50_000_000)
	assert.Check(t, *pruned["shared"].FreedBytes < 1_000_000)
	assert.Check(t, is.DeepEqual([]bool{p.exists("volume", alone), p.exists("volume", shared)}, []bool{false, true}))
	p.must("history").says(named)

	// The last container that uses an anonymous volume takes it along, even if the volume came from another.
	p.must("sandboxes", "rm", "-f", heir).says("was removed with volume /data (" + shared[:12] + ", 50MB)")
	assert.Check(t, !p.exists("volume", shared))
}
