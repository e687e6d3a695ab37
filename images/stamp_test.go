package images

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/image"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// The stamp is stored in users' images, so this text has to stay readable.
const stampOfFormat1 = `HARNESS {"format":1,"project":"shop","name":"agent","version":"1.10",` +
	`"tags":["shop-agent:1.10"],"recipe":{"dockerfile":"a","args":"b","siblings":"c"},"labels":"aa34c6bfab5cea2d"}`

func TestOnlyALastStampOfTheProjectCounts(t *testing.T) {
	labels := map[string]string{labelProject: "shop"}
	history := func(entries ...string) (items []image.HistoryResponseItem) {
		for _, entry := range entries {
			items = append(items, image.HistoryResponseItem{CreatedBy: entry})
		}
		return items
	}
	assert.Equal(t, readStamp("shop", history(stampOfFormat1), labels).Version, "1.10")
	for name, s := range map[string]*stamp{
		"another project":   readStamp("other", history(stampOfFormat1), labels),
		"a derived image":   readStamp("shop", history("ENV A=1", stampOfFormat1), labels),
		"an added label":    readStamp("shop", history(stampOfFormat1), map[string]string{labelProject: "shop", "mine": "1"}),
		"an unknown format": readStamp("shop", history(strings.Replace(stampOfFormat1, ":1,", ":2,", 1)), labels),
		"a damaged stamp":   readStamp("shop", history(stampOfFormat1[:40]), labels),
		"no history":        readStamp("shop", nil, labels),
	} {
		assert.Check(t, is.Nil(s), name)
	}
}

func TestAStampFollowsAnEntryForEveryLayer(t *testing.T) {
	const (
		layers = `"rootfs":{"diff_ids":["sha256:a","sha256:b"]}`
		base   = `{` + layers + `,"history":[{"created_by":"base"}]}`
		config = `{` + layers + `,"unknown":[1],"config":{"Labels":{"harness.image.project":"shop"}},` +
			`"history":[{"created_by":"base"},{"created_by":"RUN new","comment":"buildkit.dockerfile.v0"}]}`
	)
	s := stamp{
		Project: "shop", Name: "agent", Version: "1.10", Tags: []string{"shop-agent:1.10"}, Recipe: recipe{"a", "b", "c"},
	}
	// An older frontend does not report the base image.
	for _, baseConfig := range []string{base, ""} {
		stamped, err := s.apply([]byte(config), []byte(baseConfig))
		assert.NilError(t, err)
		assert.Check(t, is.Contains(string(stamped), `"unknown":[1]`))
		var result ocispec.Image
		assert.NilError(t, json.Unmarshal(stamped, &result))
		var steps []string
		for _, entry := range result.History {
			steps = append(steps, entry.CreatedBy)
		}
		assert.Check(t, is.DeepEqual(steps, []string{"", "base", "RUN new", stampOfFormat1}))
	}
	for _, invalid := range []string{"", `{"history":1}`} {
		_, err := s.apply([]byte(invalid), nil)
		assert.Check(t, is.ErrorContains(err, "reading the image's configuration"))
	}
}
