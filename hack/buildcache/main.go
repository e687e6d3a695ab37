// Command buildcache lets the demo remove the build cache that it made, and keep the rest.
//
//	buildcache list     print the ID of each record
//	buildcache remove   remove the records whose IDs are on standard input
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/build/connect"
)

func main() {
	if err := run(context.Background(), strings.Join(os.Args[1:], " ")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, verb string) error {
	api, err := client.New(client.FromEnv)
	if err != nil {
		return err
	}
	builder, err := connect.Engine(ctx, api)
	if err != nil {
		return err
	}
	defer builder.Close()
	records, err := builder.DiskUsage(ctx)
	if err != nil {
		return err
	}
	if verb != "remove" {
		for _, record := range records {
			fmt.Println(record.ID)
		}
		return nil
	}
	named, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	var filters []string
	for _, record := range records {
		if strings.Contains(string(named), record.ID) {
			filters = append(filters, "id=="+record.ID)
		}
	}
	if len(filters) == 0 {
		return nil
	}
	return builder.Prune(ctx, nil, buildkit.PruneAll, buildkit.WithFilter(filters))
}
