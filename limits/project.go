package limits

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/sandbox"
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
	var survey sandbox.Survey
	var group errgroup.Group
	group.Go(func() (err error) { survey.Host, err = engine.ReadHost(ctx, api); return err })
	group.Go(func() (err error) {
		survey.Marks, err = marks.Read(ctx, api, project.Name, marks.OfKind(marks.Caps))
		return err
	})
	if err := group.Wait(); err != nil {
		return Defaults{}, err
	}
	return defaultsOf(project, survey), nil
}

func defaultsOf(project Project, survey sandbox.Survey) Defaults {
	return resolve(project.Configured, recorded(survey.Marks.Project()), survey.Host)
}

func resolve(configured, recorded Caps, host engine.Host) Defaults {
	d := Defaults{Caps: Caps{}, Recorded: recorded, Engine: Caps{CPUs: host.NanoCPUs(), Memory: host.MemTotal}}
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
	mark, _ := set.Latest(marks.Caps)
	for _, r := range Resources() {
		if value, err := strconv.ParseInt(mark.Fields[marks.Field(r)], 10, 64); err == nil && value >= 0 {
			caps[r] = value
		}
	}
	return caps
}

// pinned returns the caps that were set on a sandbox by name: by the latest command, or else by run.
func pinned(s sandbox.Sandbox) Caps {
	if _, marked := s.Marks.Latest(marks.Caps); marked || s.Details == nil {
		return recorded(s.Marks)
	}
	caps := Of(s.Details.HostConfig.Resources)
	maps.DeleteFunc(caps, func(r Resource, _ int64) bool { return !slices.Contains(s.CapsByName(), string(r)) })
	return caps
}

// record replaces the caps mark among old. A sandbox keeps even an empty one, which overrides what run was given.
func record(ctx context.Context, api client.APIClient, mark marks.Mark, old marks.Set, caps Caps) error {
	if len(caps) == 0 && mark.Sandbox == "" {
		return marks.Remove(ctx, api, old.Of(marks.Caps)...)
	}
	mark.Fields = map[marks.Field]string{}
	for r, value := range caps {
		mark.Fields[marks.Field(r)] = strconv.FormatInt(value, 10)
	}
	_, err := marks.Put(ctx, api, mark, old.Of(marks.Caps))
	return err
}
