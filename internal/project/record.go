package project

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/gitrepo"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/lifecycle/record"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Record is this checkout's view of the rules and the identity that are recorded on the engine.
func (p *Project) Record() *record.Record {
	r := &record.Record{Project: p.Project, Name: p.nameSource, Read: readFile}
	if p.HasCheckout() {
		r.Dir = p.OwnCheckout().Dir
	}
	if p.hasSettings {
		r.Loaded = new(rulesOf(p.Config))
	}
	return r
}

// CheckName returns an error if the project's name belongs to another project on the engine. It changes nothing.
func (p *Project) CheckName(ctx context.Context, b backend.Backend) error {
	rules, err := p.Record().ReadRules(ctx, b, sandbox.Rules{Project: p.Project})
	return cmp.Or(err, record.NameTakenError(rules))
}

func rulesOf(c *config.Config) record.Rules {
	return record.Rules{
		Protect: c.Sandboxes.Protect, MinAge: c.Sandboxes.MinAge, KeepFailed: c.Sandboxes.KeepFailed,
		Unsaved: sandbox.UnsavedRule(c.Sandboxes.Unsaved),
	}
}

// nameSourceOf says how much the project's name proves.
func nameSourceOf(c *config.Config, options config.Options) record.NameSource {
	if options.Project.Source != "" {
		own, err := config.Load(config.Options{Dir: c.Root}, parsers)
		if err != nil || own.Project != c.Project {
			return record.Borrowed
		}
	}
	if _, inGit := gitrepo.Find(c.Root); inGit || c.Project == config.NameOfDirectory(c.Root) {
		return record.Identified
	}
	return record.Declared
}

// setting matches a line of YAML that is more than a comment or the mark of a document.
var setting = lazy.Regexp(`(?m)^[^#\n]*\w`)

// hasSettings is false of a file that is missing or empty, as it is for a moment while an editor saves it.
func hasSettings(path string) bool {
	content, err := config.ReadText(path)
	return err == nil && setting().Match(content)
}

// readFile reads a checkout without any override.
func readFile(dir string) (record.File, error) {
	read := func() (c *config.Config, content []byte, err error) {
		if c, err = config.Load(config.Options{Dir: dir}, parsers); err != nil || !hasSettings(c.File) {
			return c, nil, err
		}
		content, err = os.ReadFile(c.File)
		return c, content, err
	}
	// The settings are taken from between two readings of the same content, so they are not those of a half-saved file.
	_, before, firstErr := read()
	c, after, err := read()
	switch err = cmp.Or(firstErr, err); {
	case err != nil:
		return record.File{}, err
	case c.OwnCheckout().Dir != dir:
		return record.File{}, fmt.Errorf("%s is now a part of the project in %s", dir, c.Root)
	case after == nil || !bytes.Equal(before, after):
		return record.File{Project: c.Project}, nil
	}
	return record.File{
		Project: c.Project, Path: c.File, Version: record.VersionOf(after), Rules: rulesOf(c), Settings: settingsOf(c),
	}, nil
}
