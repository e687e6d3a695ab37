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
)

// labelProject only narrows the search for our images. It proves nothing,
// because labels pass to derived images and to commits.
const labelProject = "harness.image.project"

const (
	stampPrefix = "HARNESS "
	stampFormat = 1
)

// stamp is the last entry in the history of each image that we build. A derived image or a commit
// adds entries after it, so being last proves that the image is ours.
// It holds no time, so that a cached build keeps its image ID.
type stamp struct {
	Format  int    `json:"format"`
	Project string `json:"project"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Tags are the references that the build made. Any other is the user's.
	Tags   []string `json:"tags"`
	Recipe recipe   `json:"recipe"`
	// Sources is nil in the images of the first release.
	Sources *sources `json:"sources,omitempty"`
	// Labels is a digest of the image's labels: "docker build --label" derives an image without adding history.
	Labels string `json:"labels"`
}

// readStamp returns the stamp of an image that project built.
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
// baseConfig is that of the image in FROM, if the frontend gave it.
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
	if fields["history"], err = json.Marshal(slices.Concat(missingHistory(known, baseConfig), known.History, []ocispec.History{entry})); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// missingHistory returns an entry for each layer of the base image that has none. Some tools make such images,
// and BuildKit's exporter would make up the entries itself, after the stamp.
func missingHistory(built ocispec.Image, baseConfig []byte) []ocispec.History {
	var base ocispec.Image
	if json.Unmarshal(baseConfig, &base) != nil {
		// Before the export, the layers are still the base's alone, and the entries of new steps have no time.
		base.RootFS, base.History = built.RootFS, slices.DeleteFunc(slices.Clone(built.History), func(entry ocispec.History) bool {
			return entry.Created == nil && entry.Comment == "buildkit.dockerfile.v0"
		})
	}
	missing := len(base.RootFS.DiffIDs)
	for _, entry := range base.History {
		if !entry.EmptyLayer {
			missing--
		}
	}
	// Without a time of its own, an entry would get that of its layer's arrival, which differs between builders.
	return slices.Repeat([]ocispec.History{{Created: new(time.Unix(0, 0).UTC()), Comment: "a layer of the base image"}}, max(missing, 0))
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
