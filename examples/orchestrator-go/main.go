// Command orchestrator-go runs a task in a sandbox through the Docker API, and then prunes its run.
//
//	orchestrator-go IMAGE COMMAND...
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/prune"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: orchestrator-go IMAGE COMMAND...")
	}
	if err := orchestrate(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func orchestrate(ctx context.Context, image string, task []string) error {
	api, err := client.New(client.FromEnv)
	if err != nil {
		return err
	}
	run := "job-" + strconv.Itoa(os.Getpid())
	labels, err := sandboxLabels(ctx, "--owner", strconv.Itoa(os.Getpid()), "--run", run, "--role", "coder")
	if err != nil {
		return err
	}
	project := labels["harness.project"]
	defaults, err := limits.ReadDefaults(ctx, api, limits.Project{Name: project})
	if err != nil {
		return err
	}
	sandbox, err := api.ContainerCreate(ctx, client.ContainerCreateOptions{
		Config:     &container.Config{Image: image, Cmd: task, Labels: labels},
		HostConfig: &container.HostConfig{Resources: defaults.Caps.Resources()},
	})
	if err != nil {
		return err
	}
	wait := api.ContainerWait(ctx, sandbox.ID, client.ContainerWaitOptions{Condition: container.WaitConditionNextExit})
	if _, err := api.ContainerStart(ctx, sandbox.ID, client.ContainerStartOptions{}); err != nil {
		return err
	}
	select {
	case err := <-wait.Error:
		return err
	case <-wait.Result:
	}

	// While this process lives, the sandbox is in use until it is released.
	if err := exec.CommandContext(ctx, "docker", "harness", "sandboxes", "release", sandbox.ID).Run(); err != nil {
		return err
	}
	plan, err := prune.NewPlan(ctx, api, prune.Options{Project: images.Project{Name: project}, Run: run, KeepFailed: 24 * time.Hour})
	if err != nil {
		return err
	}
	for _, item := range plan.Apply(ctx) {
		fmt.Printf("%s %s: %s\n", item.Action, item.Name, item.Reason)
	}
	return nil
}

func sandboxLabels(ctx context.Context, flags ...string) (map[string]string, error) {
	out, err := exec.CommandContext(ctx, "docker", append([]string{"harness", "labels"}, flags...)...).Output()
	labels := map[string]string{}
	for line := range strings.Lines(string(out)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		labels[key] = value
	}
	return labels, err
}
