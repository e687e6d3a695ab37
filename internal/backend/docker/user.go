package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/account"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/sandbox"
)

// setUpUser gives a user other than root a home directory, and finds the mounts that the user cannot write to.
// What it cannot find out is only a note, because the command may work all the same.
func (c *creation) setUpUser(ctx context.Context, checkout *backend.Checkout) error {
	user, otherHome, err := c.giveHome(ctx)
	env := c.options.Config.Env
	homeIsGiven := slices.ContainsFunc(env, func(variable string) bool { return strings.HasPrefix(variable, "HOME=") })
	if err == nil && otherHome != "" && !homeIsGiven {
		// A container's environment cannot be changed, so it is created again.
		if err := engine.RemoveContainer(ctx, c.api, c.Sandbox.ID, true); err != nil {
			return err
		}
		c.options.Config.Env = append(c.options.Config.Env, "HOME="+otherHome)
		if err := c.createContainer(ctx); err != nil {
			return err
		}
		user, otherHome, err = c.giveHome(ctx)
	}
	if errors.Is(err, account.ErrUnknownUser) {
		return fmt.Errorf("%w; name one that it has, or give host or UID:GID", err)
	}
	if err == nil {
		err = c.findUnwritableMounts(ctx, user, checkout)
	}
	if err != nil {
		note := fmt.Sprintf("whether the sandbox's user can write to its home and its mounts is not known: %v", err)
		c.Notes = append(c.Notes, note)
	} else if otherHome != "" {
		c.Problems = append(c.Problems, backend.Problem{
			Detail: "its user cannot write to the directory that HOME is set to",
			Fix:    "leave HOME unset, and the sandbox gets a home of its own",
		})
	}
	return nil
}

func (c *creation) giveHome(ctx context.Context) (user *account.Account, otherHome string, err error) {
	// The engine has added the image's user, variables and volumes to those that were asked for.
	details, err := engine.Inspect(ctx, c.api, c.Sandbox.ID)
	if err != nil {
		return nil, "", err
	}
	if user, err = account.Read(ctx, c.api, details); err != nil {
		return nil, "", err
	}
	otherHome, err = user.GiveHome(ctx)
	return user, otherHome, err
}

func (c *creation) findUnwritableMounts(ctx context.Context, user *account.Account, checkout *backend.Checkout) error {
	if checkout != nil {
		user.WillOwn(checkout.Path)
	}
	denials, err := user.Denials(ctx, c.options.Config.Labels[sandbox.LabelProject], c.host)
	for _, denial := range denials {
		c.Problems = append(c.Problems, backend.Problem{Detail: denial.Problem, Fix: denial.Fix})
	}
	return err
}
