// Command orchestrator-go runs each of its arguments as a shell command, in a sandbox of its own and all at once.
// Run it in a project's directory:
//
//	orchestrator-go 'make test' 'make lint'
//
// If it is killed, its sandboxes lose their owner, and a later prune removes them.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/docker-harness/docker-harness/harness"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: orchestrator-go COMMAND...")
	}
	if err := orchestrate(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func orchestrate(ctx context.Context, tasks []string) error {
	client, err := harness.Open(harness.Options{
		Notify:   func(notice harness.Notice) { log.Print(notice) },
		Progress: os.Stderr,
	})
	if err != nil {
		return err
	}
	defer client.Close()

	run := fmt.Sprint("job-", os.Getpid())
	failures := make([]error, len(tasks))
	var workers sync.WaitGroup
	for i, task := range tasks {
		workers.Go(func() { failures[i] = runTask(ctx, client, run, task) })
	}
	workers.Wait()
	return errors.Join(failures...)
}

func runTask(ctx context.Context, client *harness.Client, run, task string) error {
	id, err := client.Create(ctx, harness.CreateOptions{
		Run: run, Role: "checks", Command: []string{"sh", "-c", task},
		WaitForMemory: true,
		Keep:          &harness.KeepOptions{IfFailed: true, For: 24 * time.Hour, Reason: "its task failed"},
	})
	if err != nil {
		return err
	}
	if err = client.Start(ctx, id); err == nil {
		_, err = client.Wait(ctx, id)
	}

	// Finish comes after a failure too, because it also removes a sandbox that could not start.
	ending, finishErr := client.Finish(ctx, id, harness.FinishOptions{})
	if err := errors.Join(err, finishErr); err != nil {
		return err
	}
	outcome := "kept"
	if ending.Removed {
		outcome = "removed"
	}
	fmt.Printf("%q exited with code %d; %s %s: %s\n", task, ending.Sandbox.ExitCode, outcome, ending.Sandbox.Name, ending.Reason)
	return nil
}
