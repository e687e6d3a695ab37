package images

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/system"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

// fixture is the project "shop" in a temporary directory, with an engine in memory.
type fixture struct {
	*testing.T

	api     *dockertest.Engine
	dir     string
	project Project
}

// newFixture takes pairs of an image's name and its Dockerfile. Each image's context is the directory with its name.
func newFixture(t *testing.T, namesAndDockerfiles ...string) *fixture {
	f := &fixture{T: t, api: dockertest.New(), dir: t.TempDir()}
	f.project = Project{Name: "shop", Version: "2.0", CacheDir: t.TempDir()}
	for pair := range slices.Chunk(namesAndDockerfiles, 2) {
		name := pair[0]
		f.project.Images = append(f.project.Images, Spec{
			Name: name, Repository: "shop-" + name,
			Context: filepath.Join(f.dir, name), Dockerfile: f.write(name+"/Dockerfile", pair[1]),
		})
	}
	return f
}

// write returns the file's path.
func (f *fixture) write(name, content string) string {
	f.Helper()
	path := filepath.Join(f.dir, name)
	assert.NilError(f, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NilError(f, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (f *fixture) newBuilder(options BuildOptions) (*builder, error) {
	b, err := newBuilder(f.Context(), f.api, f.project, options)
	if err == nil && !b.remote() {
		f.Cleanup(func() { assert.Check(f, b.buildkit.Close()) })
	}
	return b, err
}

func (f *fixture) builder(options BuildOptions) *builder {
	f.Helper()
	b, err := f.newBuilder(options)
	assert.NilError(f, err)
	return b
}

// solve does what a build does up to the export. files are those that the image would contain.
func (f *fixture) solve(b *builder, t *target, files map[string]fs.FileMode) (*gateway.Result, error) {
	f.Helper()
	replacements, err := b.replacements(f.Context(), t)
	assert.NilError(f, err)
	c := memoryGateway{dockerfile: t.file.Replace(replacements), files: files}
	return b.buildFunc(f.Context(), t, false)(f.Context(), c)
}

// build adds the named images and their siblings to the engine, with the labels and the history that a build gives
// them. It returns the ID of the last one.
func (f *fixture) build(names ...string) (id string) {
	f.Helper()
	b := f.builder(BuildOptions{Names: names})
	for _, t := range b.targets {
		result, err := f.solve(b, t, nil)
		assert.NilError(f, err)
		var config ocispec.Image
		assert.NilError(f, json.Unmarshal(result.Metadata[exptypes.ExporterImageConfigKey], &config))
		built := dockertest.Image{Tags: t.tags, Labels: config.Config.Labels}
		for _, entry := range slices.Backward(config.History) {
			built.History = append(built.History, image.HistoryResponseItem{CreatedBy: entry.CreatedBy})
		}
		id = f.api.AddImage(built)
		b.rememberFiles(t)
	}
	return id
}

// stamped describes a version of the image "agent" as a build leaves it, for tests that change some detail.
func stamped(t *testing.T, s stamp) dockertest.Image {
	labels := map[string]string{labelProject: "shop"}
	s.Format, s.Project, s.Name, s.Labels = stampFormat, "shop", "agent", digestOfMap(labels)
	s.Tags = []string{"shop-agent:" + Tag(s.Version)}
	encoded, err := json.Marshal(s)
	assert.NilError(t, err)
	history := []image.HistoryResponseItem{{CreatedBy: stampPrefix + string(encoded)}}
	return dockertest.Image{Tags: s.Tags, Labels: labels, History: history}
}

// addVersions adds versions of the image "agent" to the engine, and returns the ID of the last one.
func (f *fixture) addVersions(versions ...string) (id string) {
	for _, version := range versions {
		id = f.api.AddImage(stamped(f.T, stamp{Version: version}))
	}
	return id
}

func (f *fixture) setClock(now time.Time) {
	f.api.ChangeInfo(func(info *system.Info) { info.SystemTime = now.Format(time.RFC3339Nano) })
}

// addMark writes a mark of the project in the documented format, and returns its name.
// fields are pairs of a name and a value.
func (f *fixture) addMark(kind string, age time.Duration, fields ...string) string {
	labels := map[string]string{"harness.mark": kind, "harness.mark.version": "1", "harness.mark.project": "shop"}
	for pair := range slices.Chunk(fields, 2) {
		labels["harness.mark."+pair[0]] = pair[1]
	}
	name := fmt.Sprint("mark-", len(f.api.NetworkNames()))
	f.api.AddNetwork(dockertest.Network{Name: name, ConfigOnly: true, Labels: labels, Created: time.Now().Add(-age)})
	return name
}

func (f *fixture) addCheckoutMark(dir, version string) {
	f.addMark("checkout", 0, "path", dir, "machine", owner.Machine(), "image-version", version)
}

// marks lists the marks on the engine as "KIND VERSION", sorted.
func (f *fixture) marks() []string {
	var all []string
	for _, name := range f.api.NetworkNames() {
		labels := f.api.Network(name).Labels
		all = append(all, labels["harness.mark"]+" "+labels["harness.mark.image-version"])
	}
	slices.Sort(all)
	return all
}
