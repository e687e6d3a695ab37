package images

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/secrets/secretsprovider"
	"github.com/moby/buildkit/util/staticfs"
	"github.com/tonistiigi/fsutil"
	fstypes "github.com/tonistiigi/fsutil/types"
)

// inputs are what a build takes from this machine. They are opened before any build starts,
// so that a mistake in one image's settings changes nothing.
type inputs struct {
	context fsutil.FS
	secrets session.Attachable
	// ignore is the Dockerfile's own .dockerignore, which BuildKit prefers to the context's.
	ignore []byte
}

const ignoreSuffix = ".dockerignore"

func openInputs(spec Spec) (inputs, error) {
	if spec.Embedded != "" {
		return inputs{context: staticfs.NewFS(), secrets: secretsprovider.FromMap(nil)}, nil
	}
	var in inputs
	var err error
	if in.context, err = fsutil.NewFS(spec.Context); err != nil {
		return in, fmt.Errorf("cannot read its context: %w", err)
	}
	if in.ignore, err = os.ReadFile(spec.Dockerfile + ignoreSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return in, err
	}
	var sources []secretsprovider.Source
	for _, secret := range spec.Secrets {
		// BuildKit would take an unset variable as an empty secret, and the build would fail far from the cause.
		if _, set := os.LookupEnv(secret.Env); secret.File == "" && !set {
			return in, fmt.Errorf("secret %s: the variable %s is not set", secret.ID, secret.Env)
		}
		sources = append(sources, secretsprovider.Source{ID: secret.ID, FilePath: secret.File, Env: secret.Env})
	}
	store, err := secretsprovider.NewStore(sources)
	if err != nil {
		return in, fmt.Errorf("reading a secret: %w", err)
	}
	in.secrets = secretsprovider.NewSecretProvider(store)
	return in, nil
}

// dockerfileDir serves a Dockerfile from memory, so that the build reads the very text that was stamped.
func (in inputs) dockerfileDir(path string, content []byte) fsutil.FS {
	// Engine 20.10 reuses its copy of a file whose size and time are unchanged.
	now := time.Now().UnixNano()
	dir := staticfs.NewFS()
	dir.Add(filepath.Base(path), &fstypes.Stat{ModTime: now}, content)
	if in.ignore != nil {
		dir.Add(filepath.Base(path)+ignoreSuffix, &fstypes.Stat{ModTime: now}, in.ignore)
	}
	return dir
}
