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
	"github.com/moby/buildkit/session/sshforward/sshprovider"
	"github.com/moby/buildkit/util/staticfs"
	"github.com/tonistiigi/fsutil"
	fstypes "github.com/tonistiigi/fsutil/types"
)

// inputs are what a build takes from this machine. They are opened before any build starts,
// so that a mistake in one image's settings is reported before anything has changed.
type inputs struct {
	// directories are its main context and its named contexts, by the names that BuildKit asks for.
	directories map[string]fsutil.FS
	named       namedContexts
	// services answer BuildKit's requests for secrets and ssh agents.
	services []session.Attachable
	// ignore is the Dockerfile's own .dockerignore, which BuildKit prefers to the context's.
	ignore []byte
}

const ignoreSuffix = ".dockerignore"

func openInputs(spec Spec) (inputs, error) {
	in := inputs{directories: map[string]fsutil.FS{mainContext: staticfs.NewFS()}}
	if spec.Embedded != "" {
		return in, nil
	}
	var err error
	for name, dir := range spec.directories() {
		if in.directories[name], err = fsutil.NewFS(dir); err != nil {
			return in, fmt.Errorf("cannot read its context: %w", err)
		}
	}
	if in.named, err = openContexts(spec); err != nil {
		return in, err
	}
	in.ignore, err = os.ReadFile(spec.Dockerfile + ignoreSuffix)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return in, err
	}
	secrets, secretsErr := serveSecrets(spec.Secrets)
	agents, agentsErr := serveSSH(spec.SSH)
	in.services = []session.Attachable{secrets, agents}
	return in, errors.Join(secretsErr, agentsErr)
}

func serveSecrets(secrets []Secret) (session.Attachable, error) {
	var sources []secretsprovider.Source
	for _, secret := range secrets {
		// BuildKit would treat an unset variable as an empty secret, and the build would fail with a confusing error.
		if _, set := os.LookupEnv(secret.Env); secret.File == "" && !set {
			return nil, fmt.Errorf("secret %s: the environment variable %s is not set", secret.ID, secret.Env)
		}
		sources = append(sources, secretsprovider.Source{ID: secret.ID, FilePath: secret.File, Env: secret.Env})
	}
	store, err := secretsprovider.NewStore(sources)
	if err != nil {
		return nil, fmt.Errorf("reading a secret: %w", err)
	}
	return secretsprovider.NewSecretProvider(store), nil
}

func serveSSH(agents []SSH) (session.Attachable, error) {
	var configs []sshprovider.AgentConfig
	for _, agent := range agents {
		configs = append(configs, sshprovider.AgentConfig{ID: agent.ID, Paths: agent.Paths})
	}
	service, err := sshprovider.NewSSHAgentProvider(configs)
	if err != nil {
		return nil, fmt.Errorf("ssh: %w; start ssh-agent, or name a key as in default=~/.ssh/id_ed25519", err)
	}
	return service, nil
}

// dockerfileDir serves a Dockerfile from memory, so that the build reads exactly the text that its stamp describes.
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
