package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/account"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// setUpUser gives a user other than root a home, and finds the mounts that it cannot write to.
// It may replace the container. What it cannot find out is a warning, since the command may work all the same.
func (l *Launched) setUpUser(ctx context.Context, options client.ContainerCreateOptions) error {
	user, otherHome, err := l.giveHome(ctx)
	ownHome := slices.ContainsFunc(options.Config.Env, func(variable string) bool { return strings.HasPrefix(variable, "HOME=") })
	if err == nil && otherHome != "" && !ownHome {
		if err := engine.RemoveContainer(ctx, l.api, l.ID, true); err != nil {
			return err
		}
		options.Config.Env = append(slices.Clone(options.Config.Env), "HOME="+otherHome)
		created, createErr := engine.Call(engine.Slow(ctx), l.api.ContainerCreate, options)
		if createErr != nil {
			return createErr
		}
		l.ID = created.ID
		user, otherHome, err = l.giveHome(ctx)
	}
	if errors.Is(err, account.ErrUnknownUser) {
		return fmt.Errorf("%w; name one that it has, or give host or UID:GID", err)
	}
	if err == nil {
		l.Denials, err = user.Denials(ctx, l.Project(), l.host)
	}
	if err != nil {
		l.Warnings = append(l.Warnings, fmt.Sprintf("whether the sandbox's user can write to its home and its mounts is not known: %v", err))
	} else if otherHome != "" {
		l.Denials = append(l.Denials, account.Denial{Problem: "its user cannot write to the directory that HOME is set to", Fix: "leave HOME unset, and the sandbox gets a home of its own"})
	}
	return nil
}

func (l *Launched) giveHome(ctx context.Context) (user *account.Account, otherHome string, err error) {
	// The engine has added the image's user, variables and volumes to those that were asked for.
	details, err := engine.Inspect(ctx, l.api, l.ID)
	if err != nil {
		return nil, "", err
	}
	if user, err = account.Read(ctx, l.api, details); err != nil {
		return nil, "", err
	}
	otherHome, err = user.GiveHome(ctx)
	return user, otherHome, err
}
