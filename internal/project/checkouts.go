package project

import (
	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/config"
)

// checkouts tells the images package which version each checkout of the project uses.
type checkouts struct{ config *config.Config }

func (c checkouts) Own() images.Checkout { return imageCheckout(c.config.OwnCheckout()) }

func (c checkouts) Worktrees() []images.Checkout {
	var all []images.Checkout
	for _, worktree := range c.config.OtherWorktrees() {
		all = append(all, imageCheckout(worktree))
	}
	return all
}

func (checkouts) Read(dir string) images.Checkout { return imageCheckout(config.ReadCheckout(dir)) }

func imageCheckout(checkout config.Checkout) images.Checkout {
	return images.Checkout{Dir: checkout.Dir, Version: checkout.Version, Err: checkout.Err}
}
