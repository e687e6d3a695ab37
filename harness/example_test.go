package harness_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/sandbox"
)

// This runs one command in a sandbox that has the project's image, limits and allowlist, and then removes the sandbox.
func Example() {
	ctx := context.Background()
	client, err := harness.Open(harness.Options{Dir: "testdata/shop"})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	id, err := client.Create(ctx, harness.CreateOptions{Role: "coder", Command: []string{"echo", "all tests pass"}})
	if err != nil {
		panic(err)
	}
	if err := client.Start(ctx, id); err != nil {
		panic(err)
	}
	code, err := client.Wait(ctx, id)
	if err != nil {
		panic(err)
	}
	lines, err := client.Logs(ctx, id, 10)
	if err != nil {
		panic(err)
	}
	ending, err := client.Finish(ctx, id, harness.FinishOptions{})
	if err != nil {
		panic(err)
	}
	fmt.Println(code, lines)
	fmt.Println("removed:", ending.Removed)
	// Output:
	// 0 [all tests pass]
	// removed: true
}

// openWith opens the example project, and starts a sandbox in it.
func openWith(ctx context.Context, options harness.CreateOptions) *harness.Client {
	client, err := harness.Open(harness.Options{Dir: "testdata/shop"})
	if err != nil {
		panic(err)
	}
	id, err := client.Create(ctx, options)
	if err == nil {
		err = client.Start(ctx, id)
	}
	if err != nil {
		panic(err)
	}
	return client
}

func ExampleClient_Exec() {
	ctx := context.Background()
	client := openWith(ctx, harness.CreateOptions{Name: "coder-1", Command: []string{"sleep", "3600"}, Env: []string{"TASK=login"}})
	defer client.Close()

	code, err := client.Exec(ctx, "coder-1", harness.ExecOptions{Command: []string{"printenv", "TASK"}, Stdout: os.Stdout})
	fmt.Println(code, err)
	// Output:
	// login
	// 0 <nil>
}

func ExampleClient_List() {
	ctx := context.Background()
	client := openWith(ctx, harness.CreateOptions{Name: "coder-1", Command: []string{"sleep", "3600"}, Detached: true})
	defer client.Close()

	sandboxes, err := client.List(ctx, harness.ListOptions{})
	if err != nil {
		panic(err)
	}
	for _, s := range sandboxes {
		fmt.Printf("%s is %s: %s\n", s.Name, s.Verdict, s.Reason)
	}
	// Output:
	// coder-1 is in-use: running, with no owner or lease to say that it is done
}

// A kept sandbox is refused by Remove, with an error that a program can match.
func ExampleClient_Keep() {
	ctx := context.Background()
	client := openWith(ctx, harness.CreateOptions{Name: "coder-1", Command: []string{"true"}, Detached: true})
	defer client.Close()

	if _, err := client.Keep(ctx, harness.Named("coder-1"), harness.KeepOptions{Reason: "flaky test"}); err != nil {
		panic(err)
	}
	_, err := client.Remove(ctx, harness.Named("coder-1"), harness.RemoveOptions{})
	fmt.Println(errors.Is(err, sandbox.ErrNeeded))
	fmt.Println(err)
	// Output:
	// true
	// coder-1: it is kept (marked to keep: flaky test); -f removes it anyway
}

// A program that is done with a run releases it, and then prunes it without waiting for the minimum age.
func ExampleClient_Prune() {
	ctx := context.Background()
	client := openWith(ctx, harness.CreateOptions{Name: "coder-1", Run: "nightly-42", Command: []string{"sleep", "3600"}})
	defer client.Close()

	if _, err := client.Release(ctx, harness.InRun("nightly-42")); err != nil {
		panic(err)
	}
	items, err := client.Prune(ctx, harness.PruneOptions{Run: "nightly-42", MinAge: new(time.Duration(0))})
	if err != nil {
		panic(err)
	}
	for _, item := range items {
		fmt.Println(item.Action, item.Name)
	}
	// Output:
	// removed coder-1
}
