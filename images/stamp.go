package images

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/image"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// labelProject only narrows the search for the project's images. It does not prove that the project built an image,
// because derived images and committed containers inherit labels.
const labelProject = engine.LabelImageProject

const (
	stampPrefix = "HARNESS "
	stampFormat = 1
)

// stamp is the last entry in the history of each image that we build. A derived image or a committed container
// has more entries after it, so an image is ours only if the stamp is its last entry.
// It contains no time, so that a fully cached build keeps its image ID.
type stamp struct {
	Format  int    `json:"format"`
	Project string `json:"project"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Tags are the references that the build made. Any other tag was added by the user.
	Tags   []string `json:"tags"`
	Recipe recipe   `json:"recipe"`
	// Sources is nil in the images of the first release.
	Sources *sources `json:"sources,omitempty"`
	// Labels is a digest of the image's labels, because "docker build --label" derives an image without adding history.
	Labels string `json:"labels"`
}

// readStamp returns an image's stamp, or nil if the project did not build the image.
// A stamp with an unknown format also gives nil, so that its image is never removed.
func readStamp(project string, history []image.HistoryResponseItem, labels map[string]string) *stamp {
	if len(history) == 0 {
		return nil
	}
	var s stamp
	encoded, ok := strings.CutPrefix(history[0].CreatedBy, stampPrefix)
	if !ok || json.Unmarshal([]byte(encoded), &s) != nil {
		return nil
	}
	if s.Format != stampFormat || s.Project != project || s.Labels != digestOfMap(labels) {
		return nil
	}
	return &s
}

// apply adds the stamp to an image's configuration, leaving alone the fields that it does not know.
// baseConfig is the configuration of the image in FROM. It is empty if the frontend did not report it.
func (s stamp) apply(config, baseConfig []byte) ([]byte, error) {
	var fields map[string]json.RawMessage
	var known ocispec.Image
	if err := json.Unmarshal(config, &fields); err != nil {
		return nil, fmt.Errorf("reading the image's configuration: %w", err)
	}
	if err := json.Unmarshal(config, &known); err != nil {
		return nil, fmt.Errorf("reading the image's configuration: %w", err)
	}
	s.Format, s.Labels = stampFormat, digestOfMap(known.Config.Labels)
	encoded, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	entry := ocispec.History{CreatedBy: stampPrefix + string(encoded), Comment: "docker harness", EmptyLayer: true}
	history := slices.Concat(missingHistory(known, baseConfig), known.History, []ocispec.History{entry})
	fields["history"], err = json.Marshal(history)
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// missingHistory returns a history entry for each layer of the base image that has none. Some tools make such images.
// BuildKit's exporter would otherwise add the entries itself, and the stamp would no longer be last.
func missingHistory(built ocispec.Image, baseConfig []byte) []ocispec.History {
	var base ocispec.Image
	if json.Unmarshal(baseConfig, &base) != nil {
		// Before the export, the layers are still the base's alone, and the entries of new steps have no time.
		base.RootFS = built.RootFS
		base.History = slices.DeleteFunc(slices.Clone(built.History), func(entry ocispec.History) bool {
			return entry.Created == nil && entry.Comment == "buildkit.dockerfile.v0"
		})
	}
	missing := len(base.RootFS.DiffIDs)
	for _, entry := range base.History {
		if !entry.EmptyLayer {
			missing--
		}
	}
	// An entry without a time would get the time at which its layer was pulled, which differs between builders.
	filler := ocispec.History{Created: new(time.Unix(0, 0).UTC()), Comment: "a layer of the base image"}
	return slices.Repeat([]ocispec.History{filler}, max(missing, 0))
}

func digestOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

func digestOfMap(m map[string]string) string {
	var pairs []string
	for key, value := range m {
		pairs = append(pairs, key+"="+value)
	}
	slices.Sort(pairs)
	return digestOf(pairs...)
}
