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
		want := strings.NewReplacer(
			"${PARENT}", "p-base:1", "--from=assets", "--from=p-assets:1", ",from=assets", ",from=p-assets:1", "\n", newline)
		replaced := file.Replace(map[string]string{"base": "p-base:1", "assets": "p-assets:1"})
		assert.Equal(t, string(replaced), want.Replace(sample))
	}
}

func TestWhereImagesAreFound(t *testing.T) {
	// In each file, IMAGE marks the places that name the image "base".
	for name, marked := range map[string]string{
		"lower-case instructions":     "from IMAGE as one\ncopy --from=one / /",
		"a stage in another case":     "FROM IMAGE AS One\nFROM ONE\nCOPY --from=oNe / /",
		"a stage that comes later":    "FROM IMAGE\nCOPY --from=later / /\nFROM scratch AS later",
		"an ARG inside a stage":       "FROM IMAGE\nARG INNER=other\nFROM $INNER",
		"a quoted flag":               `FROM scratch` + "\n" + `COPY --from="IMAGE" / /`,
		"a mount key in upper case":   "FROM scratch\nRUN --mount=type=bind,FROM=IMAGE,target=/m true",
		"two mounts":                  "FROM scratch\nRUN --mount=from=IMAGE,dst=/a \\\n --mount=from=IMAGE,dst=/b true",
		"a mount without an image":    "FROM IMAGE\nRUN --mount=type=cache,target=/base true",
		"a here-document":             "FROM scratch\nRUN --mount=from=IMAGE,dst=/m <<END\nFROM other\nEND",
		"another escape character":    "# escape=`\nFROM IMAGE`\n AS one",
		"an unknown instruction":      "# syntax=example/frontend\nINCLUDE other\nFROM IMAGE\nFETCH --from=IMAGE /a",
		"an unknown flag of FROM":     "FROM --fast IMAGE AS one\nFROM one",
		"an unknown flag of COPY":     "FROM scratch\nCOPY --fast --from=IMAGE / /",
		"an unknown flag of RUN":      "FROM scratch\nRUN --fast --mount=type=new,from=IMAGE,new=1 true",
		"unknown words after a FROM":  "FROM IMAGE WITH more words",
		"instructions with no values": "ARG\nFROM\nFROM IMAGE\nCOPY\nRUN",
	} {
		t.Run(name, func(t *testing.T) {
			file := Parse([]byte(strings.ReplaceAll(marked, "IMAGE", "base")), nil)
			assert.DeepEqual(t, file.Images(), []string{"base"})
			replaced := file.Replace(map[string]string{"base": "shop-base:1"})
			assert.Equal(t, string(replaced), strings.ReplaceAll(marked, "IMAGE", "shop-base:1"))
		})
	}
}

func TestAnAutomaticArgumentCanBeGiven(t *testing.T) {
	file := Parse([]byte("FROM build-$TARGETARCH"), map[string]string{"TARGETARCH": "arm64"})
	assert.DeepEqual(t, file.Images(), []string{"build-arm64"})
}

func TestAFileThatCannotBeParsedIsLeftAlone(t *testing.T) {
	const content = "# syntax=example/frontend\nFROM base\nRUN <<NEVER_CLOSED\n"
	file := Parse([]byte(content), nil)
	assert.Equal(t, len(file.Images()), 0)
	assert.Equal(t, string(file.Replace(map[string]string{"base": "other"})), content)
	assert.Assert(t, file.NamesItsFrontend())
	assert.Assert(t, !Parse([]byte(sample), nil).NamesItsFrontend())
}

func FuzzReplace(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, content []byte) {
		file := Parse(content, nil)
		assert.Assert(t, bytes.Equal(file.Replace(nil), content))
		replaced := file.Replace(map[string]string{"base": "x:1"})
		assert.Equal(t, bytes.Count(replaced, []byte("\n")), bytes.Count(content, []byte("\n")))
	})
}
