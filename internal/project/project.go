// Package project turns a project's configuration into the options of the packages that do the work.
// Each of those options is built here and nowhere else, so that all commands follow the same rules.
package project

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/docker-harness/docker-harness/doctor"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/inspect/storage"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/lifecycle/record"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/prune"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Project is a project's configuration at the moment when it was read.
type Project struct {
	*config.Config

	// Dir is the absolute path of the directory that the project was opened from, which may be below its root.
	Dir string

	options     config.Options
	nameSource  record.NameSource
	hasSettings bool
	// readAt is a moment just before the file was read.
	readAt time.Time
}

// Options say where the project is, and override its configuration.
// An override that is empty is taken from its environment variable.
type Options struct {
	Dir                             string
	Project, ImageVersion, Registry string
}

// Load reads the project that options.Dir is in.
func Load(options Options) (*Project, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	return load(config.Options{
		Dir:      dir,
		Project:  override(options.Project, "--project", "HARNESS_PROJECT"),
		Version:  override(options.ImageVersion, "--image-version", "HARNESS_VERSION"),
		Registry: override(options.Registry, "--registry", "HARNESS_REGISTRY"),
	})
}

func load(options config.Options) (*Project, error) {
	readAt := time.Now()
	cfg, err := config.Load(options, parsers)
	if err != nil {
		return nil, err
	}
	return &Project{
		Config: cfg, Dir: options.Dir, options: options, readAt: readAt,
		nameSource: nameSourceOf(cfg, options), hasSettings: hasSettings(cfg.File),
	}, nil
}

func override(given, flag, variable string) config.Override {
	if given != "" {
		return config.Override{Value: given, Source: flag}
	}
	if value := os.Getenv(variable); value != "" {
		return config.Override{Value: value, Source: variable}
	}
	return config.Override{}
}

// Reload reads the project again, for a program that runs while the checkout may change.
func (p *Project) Reload() (*Project, error) {
	now, err := load(p.options)
	switch {
	case err != nil:
		return nil, err
	case p.File != "" && now.File != p.File:
		// Without its file a project has the default rules, which protect nothing.
		return nil, fmt.Errorf("%s is gone", p.File)
	case now.Project != p.Project:
		return nil, fmt.Errorf("the project is now %s, not %s: start this command again", now.Project, p.Project)
	}
	return now, nil
}

// Path resolves a path that someone typed against the directory that the project was opened from.
func (p *Project) Path(typed string) string {
	if typed == "" || filepath.IsAbs(typed) {
		return typed
	}
	return filepath.Join(p.Dir, typed)
}

// Workdir is Dir in the form that goes into a sandbox's labels.
func (p *Project) Workdir() string { return text.Line(p.Dir) }

// PruneOptions says what the project wants to be kept.
func (p *Project) PruneOptions() prune.Options {
	return prune.Options{
		Project: p.ImageProject(), HistoryFile: history.DefaultPath(), Record: p.Record(),
		Protect: p.Sandboxes.Protect, MinAge: p.Sandboxes.MinAge, KeepFailed: p.Sandboxes.KeepFailed,
	}
}

// Rules is what this checkout's file asks for. Record adds what the project's other checkouts ask for.
func (p *Project) Rules() sandbox.Rules { return p.PruneOptions().Rules() }

// DoctorOptions describes the project to the doctor.
func (p *Project) DoctorOptions() doctor.Options {
	return doctor.Options{
		ConfigFile: p.File, Root: p.Root, Policy: p.PruneOptions(), Caps: p.LimitsProject().Configured,
		User: p.Sandboxes.User, Parallel: p.Sandboxes.Parallel, Env: p.Sandboxes.Env, RoleEnv: p.Sandboxes.RoleEnv,
		Probes: p.doctorProbes(), ProbeImages: p.ProbeImages(), Allow: p.Network.Allow.Rules(), ProxyImage: p.ProxyReference(),
	}
}

func (p *Project) doctorProbes() []doctor.Probe {
	var probes []doctor.Probe
	for _, probe := range p.Probes {
		probes = append(probes, doctor.Probe{Name: probe.Name, URL: probe.URL, Expect: probe.Expect, KeyEnv: probe.KeyEnv})
	}
	return probes
}

// LimitsProject is what the limits package needs.
func (p *Project) LimitsProject() limits.Project {
	configured := sandbox.Limits{NanoCPUs: p.Limits.NanoCPUs, MemoryBytes: p.Limits.MemoryBytes, PIDs: p.Limits.PIDs}
	return limits.Project{Name: p.Project, Configured: limits.OfLimits(configured)}
}

// StorageCategories says what kind of files are in the places that storage.paths lists.
func (p *Project) StorageCategories() map[string]storage.Category {
	categories := map[string]storage.Category{}
	for path, category := range p.StoragePaths {
		categories[path] = storage.Category(category)
	}
	return categories
}

// RefusalStore is where the requests that sandboxes were refused are saved.
func (*Project) RefusalStore() refusal.Store { return refusal.StoreBeside(history.DefaultPath()) }

// Pinned returns the project with its name fixed, so that Reload follows every change to harness.yaml but a new name.
func (p *Project) Pinned() *Project {
	pinned := *p
	pinned.options.Project = config.Override{Value: p.Project, Source: "--project"}
	return &pinned
}
