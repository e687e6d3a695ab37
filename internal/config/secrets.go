package config

import (
	"errors"
	"strings"

	"github.com/tonistiigi/go-csvvalue"
)

// parseSecret reads the syntax of docker build --secret. Its errors quote no value, which could be the secret itself.
func (c *Config) parseSecret(s string) (Secret, error) {
	errSyntax := errors.New(`a secret is written "id=NAME,env=VARIABLE" or "id=NAME,src=FILE", in quotes`)
	fields, err := csvvalue.Fields(s, nil)
	if err != nil {
		return Secret{}, errSyntax
	}
	var secret Secret
	var kind string
	targets := map[string]*string{"id": &secret.ID, "src": &secret.File, "source": &secret.File, "env": &secret.Env, "type": &kind}
	for _, field := range fields {
		key, value, _ := strings.Cut(field, "=")
		target := targets[strings.ToLower(strings.TrimSpace(key))]
		if target == nil {
			return secret, errSyntax
		}
		*target = strings.TrimSpace(value)
	}
	switch {
	case secret.ID == "", kind != "" && kind != "env" && kind != "file":
		return secret, errSyntax
	case secret.Env != "":
		secret.File = ""
	case kind == "env" && secret.File != "":
		secret.Env, secret.File = secret.File, ""
	case secret.File != "":
		secret.File = c.userPath(secret.File)
	case kind == "file":
		secret.File = c.path(secret.ID)
	default:
		secret.Env = secret.ID
	}
	return secret, nil
}
