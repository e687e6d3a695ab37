// Command docs writes the reference pages into the directory that it is given.
package main

import (
	"context"
	"io"
	"log"
	"os"

	clidocs "github.com/docker/cli-docs-tool"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/cli-plugins/docker-harness/commands"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: docs DIRECTORY")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(dir string) error {
	// The tool logs each page.
	log.SetOutput(io.Discard)
	defer log.SetOutput(os.Stderr)
	docker := &cobra.Command{Use: "docker"}
	docker.AddCommand(commands.NewRoot(context.Background(), nil))
	pages, err := clidocs.New(clidocs.Options{Root: docker, SourceDir: dir, Plugin: true})
	if err != nil {
		return err
	}
	return pages.GenMarkdownTree(docker)
}
