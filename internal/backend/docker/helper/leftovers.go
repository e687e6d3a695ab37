package helper

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Leftover is a helper that its process did not remove. Reason says why it is safe to remove.
type Leftover struct {
	ID, Name, Reason string

	volumes []string
}

// RemoveContainer removes a helper container, and the volumes that it was filling unless their sandbox still has them.
func (l Leftover) RemoveContainer(ctx context.Context, api client.APIClient) error {
	err := engine.RemoveContainer(ctx, api, l.ID, true)
	for _, name := range l.volumes {
		err = cmp.Or(err, engine.RemoveVolume(ctx, api, name))
	}
	return err
}

// abandonedAfter is how long a helper that is not running is kept when its owner cannot be checked.
const abandonedAfter = time.Hour

// isAbandoned reports whether the process that created a helper no longer needs it, and why.
func isAbandoned(labels map[string]string, age time.Duration, running bool) (reason string, abandoned bool) {
	switch status := owner.Check(labels[labelOwner], age); status.State {
	case sandbox.OwnerDead:
		return "made for a command whose " + status.Reason, true
	case sandbox.OwnerAlive:
		return "", false
	default:
		reason = fmt.Sprintf("made %s ago for a command that cannot be checked, and not running", units.Age(age))
		return reason, !running && age > abandonedAfter
	}
}

// Leftovers finds a project's abandoned helper containers, and its abandoned helper images that no other helper uses.
func Leftovers(
	ctx context.Context, api client.APIClient, project string, now time.Time,
) (containers, images []Leftover, err error) {
	listed, err := engine.Containers(ctx, api, labelProject+"="+project)
	if err != nil {
		return nil, nil, err
	}
	neededImages := map[string]bool{}
	for _, c := range listed {
		name := engine.Name(c)
		running := c.State == container.StateRunning || c.State == container.StatePaused
		reason, abandoned := isAbandoned(c.Labels, now.Sub(time.Unix(c.Created, 0)), running)
		if abandoned && c.Labels[labelName] == name {
			containers = append(containers, Leftover{c.ID, name, reason, strings.Fields(c.Labels[labelVolumes])})
		} else {
			neededImages[c.ImageID] = true
		}
	}
	all, err := engine.Images(ctx, api)
	for _, image := range all {
		neededImages[image.ParentID] = true
	}
	for _, image := range all {
		// An image with any other tag belongs to the user.
		hasOnlyItsOwnTag := len(image.RepoTags) == 1 && image.RepoTags[0] == image.Labels[labelName]
		if image.Labels[labelProject] != project || !hasOnlyItsOwnTag || neededImages[image.ID] {
			continue
		}
		reason, abandoned := isAbandoned(image.Labels, now.Sub(time.Unix(image.Created, 0)), false)
		if abandoned {
			images = append(images, Leftover{ID: image.ID, Name: image.RepoTags[0], Reason: reason})
		}
	}
	return containers, images, err
}
