package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/account"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
	"github.com/docker-harness/docker-harness/sandbox"
)

// fillCheckout writes a checkout into the new sandbox's volume. It goes through a helper container that has only the
// sandbox's anonymous volumes, so that nothing can be written into a mount of the user's own files.
func (c *creation) fillCheckout(ctx context.Context, checkout backend.Checkout) (err error) {
	details, err := engine.Inspect(ctx, c.api, c.Sandbox.ID)
	if err != nil {
		return err
	}
	c.Sandbox.ContainerName = strings.TrimPrefix(details.Name, "/")
	c.Sandbox.Name = c.Sandbox.ContainerName
	recipient := backend.Recipient{Name: c.Sandbox.Name}
	if !account.IsRoot(details.Config.User) {
		user, err := account.Read(ctx, c.api, details)
		if err != nil {
			return err
		}
		recipient.UID, recipient.GID = user.IDs()
	}
	if recipient.Directories, err = c.mountPointsIn(ctx, details, checkout.Path); err != nil {
		return err
	}

	config := scriptConfig(details, checkout.Script, checkout.Args)
	config.User = fmt.Sprintf("%d:%d", recipient.UID, recipient.GID)
	host := scriptHostConfig(details)
	anonymous := engine.AnonymousVolumes(details)
	for _, m := range details.Mounts {
		if backend.IsWithin(m.Destination, checkout.Path) && slices.Contains(anonymous, m.Name) {
			volume := emptyVolume(m.Destination)
			volume.Source = m.Name
			host.Mounts = append(host.Mounts, volume)
		}
	}
	id, remove, err := helper.NewContainer(details.Config.Labels[sandbox.LabelProject], "work").Filling(anonymous).Create(ctx, c.api, config, host)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	// The engine sets the owner of a directory only if the archive is unpacked above it.
	send := func() error {
		return engine.Unpack(ctx, c.api, id, path.Dir(checkout.Path), func(to io.Writer) error { return checkout.Archive(ctx, to, recipient) })
	}
	if err := send(); err != nil {
		return err
	}
	if err := runScript(ctx, c.api, id, io.Discard); !errors.Is(err, backend.ErrNoGit) {
		return err
	}
	c.LacksGit, recipient.LacksGit = true, true
	return send()
}

// mountPointsIn lists the directories that the engine makes in a checkout for the mounts there. They would be root's.
func (c *creation) mountPointsIn(ctx context.Context, details *container.InspectResponse, checkout string) (dirs []string, _ error) {
	for _, m := range details.Mounts {
		inside, isInside := strings.CutPrefix(m.Destination, checkout+"/")
		if !isInside {
			continue
		}
		result, err := engine.CallOn(ctx, c.api.ContainerStatPath, details.ID, client.ContainerStatPathOptions{Path: m.Destination})
		if err != nil {
			return nil, err
		}
		if !result.Stat.Mode.IsDir() {
			inside = path.Dir(inside)
		}
		for ; inside != "."; inside = path.Dir(inside) {
			dirs = append(dirs, inside)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs), nil
}
