package limits

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Project is a project's name and the limits in its configuration.
type Project struct {
	Name       string
	Configured Caps
}

// Defaults are the limits that a project's sandboxes get on one engine.
type Defaults struct {
	// Caps are the limits in effect.
	Caps Caps
	// Recorded are the limits that SetDefaults stored on the engine. They override the configured ones.
	Recorded Caps
	// Engine is the engine's total CPUs and memory. They are zero on a cluster.
	Engine Caps
	// Notes say which limits were lowered to the engine's total.
	Notes []string
	// Unenforced lists the resources whose limits the engine accepts without enforcing them. No sandbox gets those.
	Unenforced []Resource
}

// ReadDefaults returns the project's limits on this engine.
func ReadDefaults(ctx context.Context, api client.APIClient, project Project) (Defaults, error) {
	var host engine.Host
	var index marks.Index
	var group errgroup.Group
	group.Go(func() (err error) {
		host, err = engine.ReadHost(ctx, api)
		return err
	})
	group.Go(func() (err error) {
		index, err = marks.Read(ctx, engine.Marks(api), marks.Filter{Project: project.Name, Kind: marks.Limits})
		return err
	})
	if err := group.Wait(); err != nil {
		return Defaults{}, err
	}
	return DefaultsOn(host.Summary(), index, project), nil
}

// DefaultsOn is ReadDefaults for a back end whose host and marks have been read already.
// It is for package harness: other modules cannot name the types of its arguments.
func DefaultsOn(host backend.Host, index marks.Index, project Project) Defaults {
	return resolve(project.Configured, recordedLimits(index.Project()), host)
}

func unenforcedOn(host backend.Host) []Resource {
	enforced := OfLimits(host.Enforced(sandbox.Limits{NanoCPUs: 1, MemoryBytes: 1, PIDs: 1, DiskBytes: 1}))
	return slices.DeleteFunc(Resources(), func(r Resource) bool { return enforced[r] != 0 })
}

// CheckEnforced names the limits that would have no effect, in an error that matches [errors.ErrUnsupported].
func (d Defaults) CheckEnforced(caps Caps) error {
	ignored := maps.Clone(caps)
	maps.DeleteFunc(ignored, func(r Resource, value int64) bool { return value == 0 || !slices.Contains(d.Unenforced, r) })
	if len(ignored) == 0 {
		return nil
	}
	return failure.New(errors.ErrUnsupported, "the engine cannot enforce these limits, so no sandbox has them: %s. "+
		"A rootless engine needs cgroup v2, with the controllers delegated to its user", ignored)
}

func defaultsOf(project Project, survey survey) Defaults {
	return DefaultsOn(survey.host, survey.marks, project)
}

func totalsOf(host backend.Host) Caps { return Caps{CPUs: host.NanoCPUs, Memory: host.MemoryBytes} }

// resolve lays the recorded limits over the configured ones, and lowers any that exceeds the engine's total.
func resolve(configured, recorded Caps, host backend.Host) Defaults {
	d := Defaults{Caps: Caps{}, Recorded: recorded, Engine: totalsOf(host), Unenforced: unenforcedOn(host)}
	maps.Copy(d.Caps, configured)
	maps.Copy(d.Caps, recorded)
	for _, r := range Resources() {
		if total := d.Engine[r]; total > 0 && d.Caps[r] > total {
			d.Notes = append(d.Notes, fmt.Sprintf("the %s limit of %s is lowered to the engine's %s",
				r, r.Format(d.Caps[r]), r.Format(total)))
			d.Caps[r] = total
		}
	}
	return d
}

// Source says where a limit comes from. It returns configured unless the limit is recorded on the engine.
func (d Defaults) Source(r Resource, configured string) string {
	if d.Recorded[r] > 0 {
		if d.Engine[Memory] == 0 {
			return "recorded on the cluster"
		}
		return "recorded on the engine"
	}
	return configured
}

// TooLargeError is the error of a limit that exceeds the engine's total.
type TooLargeError struct {
	Resource    Resource
	Cap, Engine int64
}

func (e TooLargeError) Error() string {
	return fmt.Sprintf("a %s limit of %s is more than the engine has (%s)",
		e.Resource, e.Resource.Format(e.Cap), e.Resource.Format(e.Engine))
}

// Check returns a TooLargeError if a limit exceeds the engine's total.
func (d Defaults) Check(caps Caps) error {
	for _, r := range Resources() {
		if total := d.Engine[r]; total > 0 && caps[r] > total {
			return TooLargeError{Resource: r, Cap: caps[r], Engine: total}
		}
	}
	return nil
}
