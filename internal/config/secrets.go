package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tonistiigi/go-csvvalue"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Secret is a build secret. Its value comes from File, or else from the environment variable Env.
type Secret struct{ ID, File, Env string }

// errSecretSyntax does not quote the value, which could be the secret itself.
var errSecretSyntax = errors.New(`a secret is written "id=NAME,env=VARIABLE" or "id=NAME,src=FILE", in quotes`)

// parseSecret reads the syntax of docker build --secret.
func (r reader) parseSecret(written string) (Secret, error) {
	fields, err := csvvalue.Fields(written, nil)
	if err != nil {
		return Secret{}, errSecretSyntax
	}
	var id, source, env, kind string
	options := map[string]*string{"id": &id, "src": &source, "source": &source, "env": &env, "type": &kind}
	for _, field := range fields {
		name, content, _ := strings.Cut(field, "=")
		option := options[strings.ToLower(strings.TrimSpace(name))]
		if option == nil {
			return Secret{}, errSecretSyntax
		}
		*option = strings.TrimSpace(content)
	}
	if err := cmp.Or(text.CheckName(id), text.CheckName(env)); err != nil {
		return Secret{}, fmt.Errorf("a part of the secret %w", err)
	}
	switch {
	case id == "", kind != "" && kind != "env" && kind != "file":
		return Secret{}, errSecretSyntax
	case env != "":
		return Secret{ID: id, Env: env}, nil
	case source != "" && kind == "env":
		return Secret{ID: id, Env: source}, nil
	case source != "":
		return Secret{ID: id, File: r.resolveShellPath(source)}, nil
	case kind == "file":
		return Secret{ID: id, File: r.resolvePath(id)}, nil
	}
	return Secret{ID: id, Env: id}, nil
}
