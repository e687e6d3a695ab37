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

// checkUser finds out whether a new sandbox could write to the project's directory,
// and whether the running sandboxes can write to their mounts.
func (c *checker) checkUser(ctx context.Context) Result {
	if c.NoProbe {
		return skip("%v", errNoProbe)
	}
	host, err := engine.ReadHost(ctx, c.api)
	running, runningErr := c.runningSandboxes()
	if err = cmp.Or(err, runningErr); err != nil {
		return couldNotCheck(err)
	}
	var found warnings
	summary, denials, err := c.tryNewSandbox(ctx, host)
	if errors.Is(err, account.ErrUnknownUser) {
		return fail("%v", err).
			fix("set sandboxes.user in harness.yaml to a user that the image has, to host, or to UID:GID")
	}
	for _, denial := range denials {
		found.add(denial.Fix, "a new sandbox could not change the project's files: %s", denial.Problem)
	}
	err = cmp.Or(err, c.findDeniedMounts(ctx, host, running, &found))
	if err != nil && len(found.details) == 0 {
		return couldNotCheck(err)
	}
	return found.warningOr(ok("%s", summary))
}

// tryNewSandbox mounts the project's directory as "run -v .:/workspace" would, in a container that is never started.
func (c *checker) tryNewSandbox(
	ctx context.Context, host engine.Host,
) (summary string, denials []account.Denial, err error) {
	if len(c.ProbeImages) == 0 || c.Root == "" {
		return "there is no image in which to test the user", nil, nil
	}
	image, err := engine.InspectImage(ctx, c.api, c.ProbeImages[0])
	if err != nil {
		return "there is no image yet in which to test the user", nil, engine.IgnoreNotFound(err)
	}
	user := cmp.Or(account.Resolve(c.User, host), engine.ImageUser(image))
	if account.IsRoot(user) {
		return "new sandboxes run as root, who can write to every mount", nil, nil
	}
	project := c.Policy.Project.Name
	id, remove, err := helper.NewContainer(project, "doctor").Create(ctx, c.api,
		container.Config{Image: image.ID, User: user, Entrypoint: []string{"never-run"}},
		container.HostConfig{Mounts: []mount.Mount{{Type: mount.TypeBind, Source: c.Root, Target: "/harness-project"}}})
	if errdefs.IsInvalidArgument(err) {
		return fmt.Sprintf("new sandboxes run as %s; the engine cannot mount the project's directory", user), nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	details, err := engine.Inspect(ctx, c.api, id)
	if err != nil {
		return "", nil, err
	}
	details.Mounts = slices.DeleteFunc(slices.Clone(details.Mounts), func(m container.MountPoint) bool {
		return m.Type != mount.TypeBind
	})
	denials, err = c.denials(ctx, host, details)
	return fmt.Sprintf("new sandboxes run as %s, who can write to the project's directory", user), denials, err
}

// findDeniedMounts adds a warning for each mount that a running sandbox cannot write to.
// Of the sandboxes that have the same image, user and mounts, it tests only one.
func (c *checker) findDeniedMounts(
	ctx context.Context, host engine.Host, running []containers.Sandbox, found *warnings,
) error {
	var samples []*container.InspectResponse
	names := map[string][]string{}
	key := func(details *container.InspectResponse) string {
		return fmt.Sprint(details.Image, details.Config.User, details.HostConfig.GroupAdd, account.WritableMounts(details))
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
	answers := engine.Map(c.api, samples, func(details *container.InspectResponse) answer {
		denials, err := c.denials(ctx, host, details)
		return answer{denials, engine.IgnoreNotFound(err)}
	})
	var failure error
	for i, a := range answers {
		failure = cmp.Or(failure, a.err)
		for _, denial := range a.denials {
			found.add(denial.Fix, "in %s, %s", text.ShortList(names[key(samples[i])]), denial.Problem)
		}
	}
	return failure
}

func (c *checker) denials(
	ctx context.Context, host engine.Host, details *container.InspectResponse,
) ([]account.Denial, error) {
	user, err := account.Read(ctx, c.api, details)
	if err != nil {
		return nil, err
	}
	return user.Denials(ctx, c.Policy.Project.Name, host)
}
