package version

import (
	"runtime/debug"
	"testing"

	"gotest.tools/v3/assert"
)

func TestResolve(t *testing.T) {
	const pseudoVersion = "v1.2.4-0.20260102030405-0123456789ab"
	revision := debug.BuildSetting{Key: "vcs.revision", Value: "fedcba9876543210fedcba9876543210fedcba98"}
	info := func(version string, settings ...debug.BuildSetting) *debug.BuildInfo {
		return &debug.BuildInfo{Main: debug.Module{Version: version}, Settings: settings}
	}
	for name, c := range map[string]struct {
		linked Build
		info   *debug.BuildInfo
		want   Build
	}{
		"installed at a tag":       {info: info("v1.2.3"), want: Build{"v1.2.3", "unknown"}},
		"installed at a candidate": {info: info("v1.2.3-rc-1"), want: Build{"v1.2.3-rc-1", "unknown"}},
		"installed at a commit":    {info: info(pseudoVersion), want: Build{pseudoVersion, "0123456789ab"}},
		"built in a checkout":      {info: info("v1.2.3+dirty", revision), want: Build{"v1.2.3+dirty", "fedcba987654"}},
		"built without git":        {info: info("(devel)"), want: Build{"dev", "unknown"}},
		"nothing recorded":         {want: Build{"dev", "unknown"}},
		"the linker wins":          {Build{"v9", "abc"}, info(pseudoVersion, revision), Build{"v9", "abc"}},
		"the linker gives one":     {Build{Version: "v9"}, info("v1.2.3", revision), Build{"v9", "fedcba987654"}},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, resolve(c.linked, c.info), c.want) })
	}
}
