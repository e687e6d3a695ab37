package runflag

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/compose-spec/compose-go/v2/format"
	"github.com/docker/cli/opts"
	"github.com/moby/moby/api/types/container"
	"github.com/tonistiigi/go-csvvalue"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/sandbox"
)

// volumeOptions are the words that the engine accepts after the second colon of -v.
var volumeOptions = append([]string{"ro", "rw", "z", "Z", "nocopy", "consistent", "cached", "delegated"}, format.Propagations...)

// Volume reads a value of -v. A source that starts with a dot goes through resolve.
func Volume(written string, resolve func(path string) string) (backend.Mount, error) {
	// The parser would replace such bytes, and so name another directory.
	if !utf8.ValidString(written) {
		return backend.Mount{}, fmt.Errorf("the mount %q is not valid UTF-8, which the engine needs", written)
	}
	volume, err := format.ParseVolume(written)
	if err != nil {
		return backend.Mount{}, fmt.Errorf("the mount %q cannot be read: %w", written, err)
	}
	// The parser takes a very short value for a path, even if it has a colon.
	if volume.Source == "" && strings.Contains(volume.Target, ":") {
		return backend.Mount{}, fmt.Errorf("the mount %q needs a path on each side of its colon, as in ./notes:/notes", written)
	}
	m := backend.Mount{Mount: sandbox.Mount{
		Type: sandbox.MountType(volume.Type), Source: volume.Source, Destination: volume.Target, ReadOnly: volume.ReadOnly,
	}}
	if options, found := strings.CutPrefix(written, volume.Source+":"+volume.Target+":"); found {
		m.Options = options
		for option := range strings.SplitSeq(options, ",") {
			if !slices.Contains(volumeOptions, option) {
				return m, fmt.Errorf("the mount %q has the unknown option %q: the usual one is ro", written, option)
			}
		}
	}
	if below, inHome := strings.CutPrefix(m.Source+"/", "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return m, fmt.Errorf("the mount %q starts with ~, but %w", written, err)
		}
		m.Source = filepath.Join(home, below)
	} else if strings.IndexAny(m.Source, ".~") == 0 {
		m.Source = resolve(m.Source)
	}
	return checked(m, written)
}

// Tmpfs reads a value of --tmpfs.
func Tmpfs(written string) (backend.Mount, error) {
	target, options, _ := strings.Cut(written, ":")
	return checked(backend.Mount{Mount: sandbox.Mount{Type: sandbox.MountTmpfs, Destination: target}, Options: options}, written)
}

// Mount reads a value of --mount. A source that starts with a dot goes through resolve.
func Mount(written string, resolve func(path string) string) (backend.Mount, error) {
	var parsed opts.MountOpt
	if err := parsed.Set(written); err != nil {
		return backend.Mount{}, fmt.Errorf("the mount %q cannot be read: %w", written, err)
	}
	long := parsed.Value()[0]
	m := backend.Mount{Flag: written, Mount: sandbox.Mount{
		Type: sandbox.MountType(long.Type), Source: long.Source, Destination: long.Target, ReadOnly: long.ReadOnly,
	}}
	// Docker's parser has resolved such a source already, but from the current directory, which -C does not change.
	fields, _ := csvvalue.Fields(strings.TrimSpace(written), nil)
	for _, field := range fields {
		key, source, _ := strings.Cut(field, "=")
		if (strings.EqualFold(key, "source") || strings.EqualFold(key, "src")) && strings.HasPrefix(source, ".") {
			m.Source = resolve(source)
		}
	}
	return checked(m, written)
}

// checked finds the mistakes that the engine would report only after other things have been made.
func checked(m backend.Mount, written string) (backend.Mount, error) {
	refuse := func(why string) (backend.Mount, error) { return m, fmt.Errorf("the mount %q %s", written, why) }
	below, inHome := strings.CutPrefix(m.Destination+"/", backend.Home+"/")
	if !inHome && !path.IsAbs(m.Destination) {
		return refuse("needs a path in the sandbox that starts with / or ~/, as in ./notes:/notes")
	}
	if m.Destination = path.Clean(m.Destination); inHome {
		m.Destination = path.Join(backend.Home, path.Clean("/"+below))
	}
	switch {
	case m.Destination == "/":
		return refuse("would hide all of the sandbox's files")
	case m.Type == sandbox.MountVolume && strings.ContainsFunc(m.Source, isNotForNames):
		return refuse("does not start with the name of a volume. Start the path of a directory with ./ or /")
	}
	return m, nil
}

func isNotForNames(r rune) bool {
	return !strings.ContainsRune("_.-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", r)
}

// ShortForm writes a mount as a value of -v.
func ShortForm(m backend.Mount) string {
	return strings.Trim(strings.Join([]string{m.Source, m.Destination, m.Options}, ":"), ":")
}

// AddMount gives a new container a mount, in the same field as docker run would.
func AddMount(m backend.Mount, config *container.Config, host *container.HostConfig) error {
	switch {
	case m.Flag != "":
		var parsed opts.MountOpt
		if err := parsed.Set(m.Flag); err != nil {
			return err
		}
		long := parsed.Value()[0]
		long.Source, long.Target = m.Source, m.Destination
		host.Mounts = append(host.Mounts, long)
	case m.Type == sandbox.MountTmpfs:
		host.Tmpfs[m.Destination] = m.Options
	case m.Source == "":
		config.Volumes[m.Destination] = struct{}{}
	default:
		host.Binds = append(host.Binds, ShortForm(m))
	}
	return nil
}
