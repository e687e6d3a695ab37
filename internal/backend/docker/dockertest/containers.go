package dockertest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
)

// Container describes a container for AddContainer. Every field is optional.
type Container struct {
	Name string
	// Image is a tag or an ID, "busybox" by default. An image that does not exist is added.
	Image  string
	Labels map[string]string
	// State is running by default.
	State    container.ContainerState
	ExitCode int
	// Created is Started by default, Started is Finished by default, and Finished is now by default.
	// If only Created is set, the container started then.
	Created, Started, Finished time.Time
	// Config holds any other settings. Image and Labels above replace its own.
	Config     container.Config
	HostConfig container.HostConfig
	// Size is the size of the writable layer.
	Size int64
	// Files are added to those of the image.
	Files Files
}

type containerRecord struct {
	container.InspectResponse

	files            Files
	logs             []logEntry
	stats            container.StatsResponse
	top              client.ContainerTopResult
	anonymousVolumes []string
	exits            int
	removed          bool
}

func (c *containerRecord) name() string { return strings.TrimPrefix(c.Name, "/") }

// AddContainer adds a container in any state and returns its ID. It runs no hooks.
func (e *Engine) AddContainer(spec Container) string {
	defer e.lock()()
	config := spec.Config
	config.Image = cmp.Or(spec.Image, config.Image, "busybox")
	if spec.Labels != nil {
		config.Labels = spec.Labels
	}
	if _, err := e.findImage(config.Image); err != nil {
		missing := Image{Tags: []string{config.Image}}
		if strings.HasPrefix(config.Image, "sha256:") {
			missing = Image{ID: config.Image}
		}
		e.addImage(missing)
	}
	c := must(e.createContainer(client.ContainerCreateOptions{
		Name: spec.Name, Config: &config, HostConfig: &spec.HostConfig,
	}))
	maps.Copy(c.files, spec.Files)
	c.SizeRw = &spec.Size

	started := orNow(cmp.Or(spec.Started, spec.Created, spec.Finished))
	c.Created = formatTime(cmp.Or(spec.Created, started))
	state := cmp.Or(spec.State, container.StateRunning)
	c.setState(state)
	c.State.ExitCode = spec.ExitCode
	if state != container.StateCreated {
		c.State.StartedAt = formatTime(started)
	}
	if c.State.Running {
		check(e.assignAddresses(c))
		e.emitContainer(c, events.ActionStart, nil)
	} else if state != container.StateCreated {
		c.State.FinishedAt = formatTime(orNow(spec.Finished))
	}
	return c.ID
}

// Container returns the description of a container, which must exist.
func (e *Engine) Container(ref string) container.InspectResponse {
	defer e.lock()()
	return clone(must(e.findContainer(ref)).InspectResponse)
}

// HasContainer reports whether a container with this name or ID exists.
func (e *Engine) HasContainer(ref string) bool {
	defer e.lock()()
	_, err := e.findContainer(ref)
	return err == nil
}

// ContainerNames returns the names of all containers, sorted.
func (e *Engine) ContainerNames() []string {
	defer e.lock()()
	return sortedNames(e.containers, (*containerRecord).name)
}

// ChangeContainer changes anything in a container's description. The function must not call the engine.
func (e *Engine) ChangeContainer(ref string, change func(*container.InspectResponse)) {
	defer e.lock()()
	change(&must(e.findContainer(ref)).InspectResponse)
	e.notify()
}

func sortedNames[T any](objects []T, name func(T) string) []string {
	var names []string
	for _, object := range objects {
		names = append(names, name(object))
	}
	slices.Sort(names)
	return names
}

func (e *Engine) containerNamed(name string) *containerRecord {
	for _, c := range e.containers {
		if c.name() == strings.TrimPrefix(name, "/") {
			return c
		}
	}
	return nil
}

func (e *Engine) findContainer(ref string) (*containerRecord, error) {
	if c := e.containerNamed(ref); c != nil {
		return c, nil
	}
	for _, c := range e.containers {
		// A real engine takes shorter prefixes too, but then a name such as "a" could match by chance.
		if len(ref) >= 4 && strings.HasPrefix(c.ID, ref) {
			return c, nil
		}
	}
	return nil, NotFound("No such container: " + ref)
}

// onContainer is request for a method that takes a container.
func onContainer[R any](
	ctx context.Context, e *Engine, method, ref string, body func(*containerRecord) (R, error),
) (R, error) {
	return request(ctx, e, method, ref, func() (none R, _ error) {
		c, err := e.findContainer(ref)
		if err != nil {
			return none, err
		}
		return body(c)
	})
}

func (e *Engine) checkNameFree(name string) error {
	if other := e.containerNamed(name); other != nil {
		return refuse(errdefs.ErrConflict, "Conflict. The container name %q is already in use by container %q. "+
			"You have to remove (or rename) that container to be able to reuse that name.", other.Name, other.ID)
	}
	return nil
}

func (e *Engine) createContainer(options client.ContainerCreateOptions) (*containerRecord, error) {
	options = clone(options)
	config, host := cmp.Or(options.Config, &container.Config{}), cmp.Or(options.HostConfig, &container.HostConfig{})
	config.Image = cmp.Or(options.Image, config.Image)
	img, err := e.findImage(config.Image)
	if err != nil {
		return nil, err
	}
	if err := e.checkNameFree(options.Name); err != nil {
		return nil, err
	}
	id := e.newID()
	inherit(config, clone(*img))
	config.Hostname = cmp.Or(config.Hostname, id[:12])
	host.NetworkMode = cmp.Or(host.NetworkMode, "bridge")
	host.LogConfig.Type = cmp.Or(host.LogConfig.Type, e.info.LoggingDriver)
	never := formatTime(time.Time{})
	c := &containerRecord{files: Files{}, InspectResponse: container.InspectResponse{
		ID: id, Name: "/" + cmp.Or(strings.TrimPrefix(options.Name, "/"), "container_"+id[:6]),
		Image: img.ID, Created: formatTime(time.Now()), Platform: "linux", Config: config, HostConfig: host,
		State:           &container.State{Status: container.StateCreated, StartedAt: never, FinishedAt: never},
		NetworkSettings: &container.NetworkSettings{Networks: map[string]*network.EndpointSettings{}},
	}}
	if command := slices.Concat(config.Entrypoint, config.Cmd); len(command) > 0 {
		c.Path, c.Args = command[0], command[1:]
	}
	maps.Copy(c.files, img.Files)
	e.mountAll(c)
	if mode := host.NetworkMode; mode == "default" {
		e.attach(c, "bridge", nil)
	} else if !mode.IsContainer() {
		e.attach(c, string(mode), nil)
	}
	for ref, settings := range cmp.Or(options.NetworkingConfig, &network.NetworkingConfig{}).EndpointsConfig {
		if ref != "default" {
			e.attach(c, ref, settings)
		}
	}
	e.containers = append(e.containers, c)
	e.emitContainer(c, events.ActionCreate, nil)
	return c, nil
}

// inherit fills in what a container takes from its image.
func inherit(config *container.Config, img Image) {
	labels := map[string]string{}
	maps.Copy(labels, img.Labels)
	maps.Copy(labels, config.Labels)
	config.Labels = labels
	for _, variable := range img.Env {
		name, _, _ := strings.Cut(variable, "=")
		if !slices.ContainsFunc(config.Env, func(own string) bool { return strings.HasPrefix(own, name+"=") }) {
			config.Env = append(config.Env, variable)
		}
	}
	config.User, config.WorkingDir = cmp.Or(config.User, img.User), cmp.Or(config.WorkingDir, img.WorkingDir)
	if len(config.Entrypoint) == 0 {
		config.Entrypoint = img.Entrypoint
		if len(config.Cmd) == 0 {
			config.Cmd = img.Cmd
		}
	}
}

// ContainerCreate implements client.APIClient.
func (e *Engine) ContainerCreate(
	ctx context.Context, options client.ContainerCreateOptions,
) (client.ContainerCreateResult, error) {
	return request(ctx, e, "ContainerCreate", options.Name, func() (client.ContainerCreateResult, error) {
		c, err := e.createContainer(options)
		if err != nil {
			return client.ContainerCreateResult{}, err
		}
		return client.ContainerCreateResult{ID: c.ID}, nil
	})
}

// ContainerInspect implements client.APIClient.
func (e *Engine) ContainerInspect(
	ctx context.Context, ref string, options client.ContainerInspectOptions,
) (client.ContainerInspectResult, error) {
	return onContainer(ctx, e, "ContainerInspect", ref, func(c *containerRecord) (client.ContainerInspectResult, error) {
		details := clone(c.InspectResponse)
		if !options.Size {
			details.SizeRw = nil
		}
		return client.ContainerInspectResult{Container: details}, nil
	})
}

// ContainerList implements client.APIClient. The newest container comes first.
func (e *Engine) ContainerList(ctx context.Context, options client.ContainerListOptions) (client.ContainerListResult, error) {
	return request(ctx, e, "ContainerList", "", func() (list client.ContainerListResult, _ error) {
		all := options.All || len(options.Filters["status"]) > 0
		for _, c := range slices.Backward(e.containers) {
			object := fields{"id": c.ID, "name": c.name(), "status": string(c.State.Status)}
			if (all || c.State.Running) && matches(options.Filters, c.Config.Labels, object) {
				list.Items = append(list.Items, c.summary(options.Size))
			}
		}
		return list, nil
	})
}

func (c *containerRecord) summary(withSize bool) container.Summary {
	summary := container.Summary{
		ID: c.ID, Names: []string{c.Name}, Image: c.Config.Image, ImageID: c.Image, Labels: c.Config.Labels,
		Command: strings.Join(append([]string{c.Path}, c.Args...), " "), Created: parseTime(c.Created).Unix(),
		State: c.State.Status, Mounts: c.Mounts,
		NetworkSettings: &container.NetworkSettingsSummary{Networks: c.NetworkSettings.Networks},
	}
	summary.HostConfig.NetworkMode = string(c.HostConfig.NetworkMode)
	if withSize && c.SizeRw != nil {
		summary.SizeRw = *c.SizeRw
	}
	return clone(summary)
}

// ContainerRename implements client.APIClient.
func (e *Engine) ContainerRename(
	ctx context.Context, ref string, options client.ContainerRenameOptions,
) (client.ContainerRenameResult, error) {
	return onContainer(ctx, e, "ContainerRename", ref, func(c *containerRecord) (none client.ContainerRenameResult, _ error) {
		if err := e.checkNameFree(options.NewName); err != nil {
			return none, err
		}
		c.Name = "/" + strings.TrimPrefix(options.NewName, "/")
		e.emitContainer(c, events.ActionRename, nil)
		return none, nil
	})
}

// ContainerCommit implements client.APIClient. Of the options it uses Reference, Comment and Config's labels.
func (e *Engine) ContainerCommit(
	ctx context.Context, ref string, options client.ContainerCommitOptions,
) (client.ContainerCommitResult, error) {
	return onContainer(ctx, e, "ContainerCommit", ref, func(c *containerRecord) (client.ContainerCommitResult, error) {
		parent, err := e.findImage(c.Image)
		if err != nil {
			return client.ContainerCommitResult{}, err
		}
		return client.ContainerCommitResult{ID: e.commit(c, parent, options).ID}, nil
	})
}
