package docker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/startup"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// quotaRefusal matches the errors of the storage drivers that cannot set a quota. An engine's information does not say
// whether its file system was mounted with quotas, so the only way to find out is to ask for one.
var quotaRefusal = lazy.Regexp(`(?i)storage-opt|quota|qgroup`)

// createWithQuotaIfPossible creates the container, and has the engine limit its writable layer if it can.
func (c *creation) createWithQuotaIfPossible(ctx context.Context) (client.ContainerCreateResult, error) {
	size, err := c.quotaSize(ctx)
	if err != nil {
		return client.ContainerCreateResult{}, err
	}
	if size > 0 {
		created, err := c.createWithQuota(ctx, size+startup.ReserveBytes)
		if !errors.Is(err, errNoQuota) {
			return created, err
		}
		c.options.Config.Labels[backend.LabelDiskQuota] = ""
	}
	return engine.Call(engine.Slow(ctx), c.api.ContainerCreate, c.options)
}

var errNoQuota = errors.New("this sandbox cannot have a quota")

// createWithQuota leaves no container behind if it returns errNoQuota.
func (c *creation) createWithQuota(ctx context.Context, size int64) (created client.ContainerCreateResult, _ error) {
	options := c.options
	options.Config, options.HostConfig = new(*options.Config), new(*options.HostConfig)
	options.Config.Labels[backend.LabelDiskQuota] = strconv.FormatInt(c.spec.Limits.DiskBytes, 10)
	options.HostConfig.StorageOpt = map[string]string{"size": strconv.FormatInt(size, 10)}
	if err := startup.Wrap(c.spec, options.Config); err != nil {
		return created, err
	}
	created, err := engine.Call(engine.Slow(ctx), c.api.ContainerCreate, options)
	if err != nil && quotaRefusal().MatchString(err.Error()) {
		return created, errNoQuota
	}
	if err != nil {
		return created, err
	}
	// Without the reserve, a full quota would lock the sandbox's work away.
	if can, err := startup.CanHoldReserve(ctx, c.api, created.ID); can || err != nil {
		return created, err
	}
	return created, cmp.Or(engine.RemoveContainer(ctx, c.api, created.ID, true), errNoQuota)
}

// quotaSize returns zero unless the storage driver is known to enforce a size that it accepts.
// The containerd store accepts any size, and ignores it.
func (c *creation) quotaSize(ctx context.Context) (int64, error) {
	limit, driver := c.spec.Limits.DiskBytes, c.host.Driver
	switch {
	case limit == 0, c.host.ContainerdStore():
	case driver == "zfs", driver == "overlay2" && slices.Contains(c.host.DriverStatus, [2]string{"Backing Filesystem", "xfs"}):
		return limit, nil
	case driver == "btrfs":
		// Its quota counts the files of the image too.
		image, err := engine.InspectImage(ctx, c.api, c.spec.Image.ID)
		if err != nil {
			return 0, err
		}
		return limit + image.Size, nil
	}
	return 0, nil
}
