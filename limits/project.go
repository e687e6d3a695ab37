package limits

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

// Project is whose sandboxes are capped, with the caps in its configuration.
type Project struct {
	Name       string
	Configured Caps
}

// Defaults are the caps that a project's sandboxes get on one engine.
type Defaults struct {
	Caps Caps
	// Recorded are those that are recorded on the engine, over the configured ones.
	Recorded Caps
	// Engine is all that the engine has.
	Engine Caps
	// Notes say which caps were lowered to the engine's.
	Notes []string
}

// ReadDefaults returns the project's caps on this engine.
func ReadDefaults(ctx context.Context, api client.APIClient, project Project) (Defaults, error) {
	var host engine.Host
	var index marks.Index
	var group errgroup.Group
	group.Go(func() (err error) { host, err = engine.ReadHost(ctx, api); return err })
	group.Go(func() (err error) {
		index, err = marks.Read(ctx, engine.Marks(api), marks.Filter{Project: project.Name, Kind: marks.Limits})
		return err
	})
	if err := group.Wait(); err != nil {
		return Defaults{}, err
	}
	return resolve(project.Configured, recorded(index.Project()), totalsOf(host)), nil
}

// DefaultsOn is ReadDefaults for a back end whose host and marks have been read already.
// It is for package harness: other modules cannot name the types of its arguments.
func DefaultsOn(host backend.Host, index marks.Index, project Project) Defaults {
	return resolve(project.Configured, recorded(index.Project()), Caps{CPUs: host.NanoCPUs, Memory: host.MemoryBytes})
}

func defaultsOf(project Project, survey containers.Survey) Defaults {
	return resolve(project.Configured, recorded(survey.Marks.Project()), totalsOf(survey.Host))
}

func totalsOf(host engine.Host) Caps { return Caps{CPUs: host.NanoCPUs(), Memory: host.MemTotal} }

func resolve(configured, recorded, totals Caps) Defaults {
	d := Defaults{Caps: Caps{}, Recorded: recorded, Engine: totals}
	maps.Copy(d.Caps, configured)
	maps.Copy(d.Caps, recorded)
	for _, r := range Resources() {
		if all := d.Engine[r]; all > 0 && d.Caps[r] > all {
			d.Notes = append(d.Notes, fmt.Sprintf("the %s cap of %s is lowered to the engine's %s", r, r.Format(d.Caps[r]), r.Format(all)))
			d.Caps[r] = all
		}
	}
	return d
}

// Source says where a cap comes from, given where the configured one does.
func (d Defaults) Source(r Resource, configured string) string {
	if d.Recorded[r] > 0 {
		return "recorded on the engine"
	}
	return configured
}

// TooLargeError is a cap above all that the engine has.
type TooLargeError struct {
	Resource    Resource
	Cap, Engine int64
}

func (e TooLargeError) Error() string {
	return fmt.Sprintf("a %s cap of %s is more than the engine has (%s)", e.Resource, e.Resource.Format(e.Cap), e.Resource.Format(e.Engine))
}

// Check refuses caps above all that the engine has.
func (d Defaults) Check(caps Caps) error {
	for _, r := range Resources() {
		if all := d.Engine[r]; all > 0 && caps[r] > all {
			return TooLargeError{Resource: r, Cap: caps[r], Engine: all}
		}
	}
	return nil
}

// recorded reads a caps mark. On a sandbox, a zero is a cap that was lifted by name.
func recorded(set marks.Set) Caps {
	caps := Caps{}
	mark, _ := set.Latest(marks.Limits)
	for _, r := range Resources() {
		if value, err := strconv.ParseInt(mark.Fields[marks.Field(r)], 10, 64); err == nil && value >= 0 {
			caps[r] = value
		}
	}
	return caps
}

// pinned returns the caps that were set on a sandbox by name: by the latest command, or else by run.
func pinned(s containers.Sandbox) Caps {
	if _, marked := s.Marks.Latest(marks.Limits); marked || s.Details == nil {
		return recorded(s.Marks)
	}
	caps := Of(s.Details.HostConfig.Resources)
	maps.DeleteFunc(caps, func(r Resource, _ int64) bool { return !slices.Contains(s.OwnLimits(), string(r)) })
	return caps
}

// record replaces the caps mark among old. A sandbox keeps even an empty one, which overrides what run was given.
func record(ctx context.Context, api client.APIClient, mark marks.Mark, old marks.Set, caps Caps) error {
	if len(caps) == 0 && mark.Sandbox == "" {
		return engine.Marks(api).RemoveMarks(ctx, old.Of(marks.Limits)...)
	}
	mark.Fields = map[marks.Field]string{}
	for r, value := range caps {
		mark.Fields[marks.Field(r)] = strconv.FormatInt(value, 10)
	}
	_, err := marks.Put(ctx, engine.Marks(api), mark, old.Of(marks.Limits))
	return err
}
