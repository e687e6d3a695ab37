package dockerfile

import (
	"bytes"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const sample = `ARG PARENT="base"
ARG OTHER=unused
ARG TARGETARCH
ARG PARENT
FROM --platform=linux/amd64 \
  # base is a sibling
  ${PARENT} AS base
FROM debian:12 AS tools
FROM $OTHER
FROM base
COPY --from=tools /a /a
COPY --from=0 /b /b
COPY --from=assets /assets /assets
RUN --mount=type=bind,from=assets,target=/m echo from=assets
FROM build-${TARGETARCH}
FROM scratch
`

func TestImagesAndReplace(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		file := Parse([]byte(strings.ReplaceAll(sample, "\n", newline)), map[string]string{"OTHER": "alpine"})
		assert.DeepEqual(t, file.Images(), []string{"base", "debian:12", "alpine", "assets"})
		want := strings.NewReplacer("${PARENT}", "p-base:1", "--from=assets", "--from=p-assets:1", ",from=assets", ",from=p-assets:1", "\n", newline)
		assert.Equal(t, string(file.Replace(map[string]string{"base": "p-base:1", "assets": "p-assets:1"})), want.Replace(sample))
	}
}

func FuzzReplace(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, content []byte) {
		file := Parse(content, nil)
		assert.Assert(t, bytes.Equal(file.Replace(nil), content))
		assert.Equal(t, bytes.Count(file.Replace(map[string]string{"base": "x:1"}), []byte("\n")), bytes.Count(content, []byte("\n")))
	})
}
