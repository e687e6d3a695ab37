// Command docker-harness is a Docker CLI plugin that looks after coding agents' images and sandboxes.
package main

import (
	"os"

	"github.com/docker-harness/docker-harness/cli-plugins/docker-harness/commands"
)

func main() { os.Exit(commands.Main()) }
