package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"github.com/docker-harness/docker-harness/internal/backend/docker/account"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// checkUser finds out whether a new sandbox could write to the project's directory, and whether those that run can write to their mounts.
func (e *exam) checkUser(ctx context.Context) Result {
	if e.NoProbe {
		return skip("%v", errNoProbe)
	}
	host, err := engine.ReadHost(ctx, e.api)
	running, runningErr := e.running()
	if err = cmp.Or(err, runningErr); err != nil {
		return unreadable(err)
	}
	var found findings
	summary, denials, err := e.tryNewSandbox(ctx, host)
	if errors.Is(err, account.ErrUnknownUser) {
		return fail("%v", err).fix("set sandboxes.user in harness.yaml to a user that the image has, to host, or to UID:GID")
	}
	for _, denial := range denials {
		found.add(denial.Fix, "a new sandbox could not change the project's files: %s", denial.Problem)
	}
	if err = cmp.Or(err, e.findDeniedMounts(ctx, host, running, &found)); err != nil && len(found.details) == 0 {
		return unreadable(err)
	}
	return found.or(ok("%s", summary))
}

// tryNewSandbox mounts the project's directory as "run -v .:/workspace" would, in a container that is never started.
func (e *exam) tryNewSandbox(ctx context.Context, host engine.Host) (summary string, denials []account.Denial, err error) {
	if len(e.ProbeImages) == 0 || e.Root == "" {
		return "there is no image to try a user in", nil, nil
	}
	image, err := engine.InspectImage(ctx, e.api, e.ProbeImages[0])
	if err != nil {
		return "there is no image yet to try a user in", nil, engine.IgnoreNotFound(err)
	}
	user := cmp.Or(account.Resolve(e.User, host), engine.ImageUser(image))
	if account.IsRoot(user) {
		return "new sandboxes run as root, who can write to every mount", nil, nil
	}
	project := e.Policy.Project.Name
	id, remove, err := helper.NewContainer(project, "doctor").Create(ctx, e.api,
		container.Config{Image: image.ID, User: user, Entrypoint: []string{"never-run"}},
		container.HostConfig{Mounts: []mount.Mount{{Type: mount.TypeBind, Source: e.Root, Target: "/harness-project"}}})
	if errdefs.IsInvalidArgument(err) {
		return fmt.Sprintf("new sandboxes run as %s; the engine cannot mount the project's directory", user), nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	details, err := engine.Inspect(ctx, e.api, id)
	if err != nil {
		return "", nil, err
	}
	details.Mounts = slices.DeleteFunc(slices.Clone(details.Mounts), func(m container.MountPoint) bool { return m.Type != mount.TypeBind })
	denials, err = e.denials(ctx, host, details)
	return fmt.Sprintf("new sandboxes run as %s, who can write to the project's directory", user), denials, err
}

// findDeniedMounts asks once for all the sandboxes that have the same image, user and mounts.
func (e *exam) findDeniedMounts(ctx context.Context, host engine.Host, running []containers.Sandbox, found *findings) error {
	var samples []*container.InspectResponse
	names := map[string][]string{}
	key := func(c *container.InspectResponse) string {
		return fmt.Sprint(c.Image, c.Config.User, c.HostConfig.GroupAdd, account.WritableMounts(c))
	}
	for _, s := range running {
		if account.IsRoot(s.Details.Config.User) || len(account.WritableMounts(s.Details)) == 0 {
			continue
		}
		if names[key(s.Details)] == nil {
			samples = append(samples, s.Details)
		}
		names[key(s.Details)] = append(names[key(s.Details)], s.Name)
	}
	type answer struct {
		denials []account.Denial
		err     error
	}
	var failure error
	for i, a := range engine.Map(e.api, samples, func(c *container.InspectResponse) answer {
		denials, err := e.denials(ctx, host, c)
		return answer{denials, engine.IgnoreNotFound(err)}
	}) {
		failure = cmp.Or(failure, a.err)
		for _, denial := range a.denials {
			found.add(denial.Fix, "in %s, %s", text.Some(names[key(samples[i])]), denial.Problem)
		}
	}
	return failure
}

func (e *exam) denials(ctx context.Context, host engine.Host, c *container.InspectResponse) ([]account.Denial, error) {
	user, err := account.Read(ctx, e.api, c)
	if err != nil {
		return nil, err
	}
	return user.Denials(ctx, e.Policy.Project.Name, host)
}
