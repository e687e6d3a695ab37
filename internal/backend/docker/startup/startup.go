// Package startup gives a container a setup, a timeout and a reserve of disk space. They work from inside it, so they need no client,
// and they apply however the container is started.
package startup

import (
	"archive/tar"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/sandbox"
)

//go:embed start.sh
var startScript string

// Dir has the scripts, and the files that they write.
const Dir = "/.harness"

// The scripts are files and not arguments, so that ps and docker ps show one short line.
const (
	startScriptFile = Dir + "/start.sh"
	setupScriptFile = Dir + "/setup.sh"
)

// The scripts write to these files when the event has happened. An empty file means that it has not.
const (
	timedOutFile = Dir + "/timed-out"
	setUpFile    = Dir + "/set-up"
)

// gracePeriod is the time between the stop signal and the kill. It is that of docker stop.
const gracePeriod = 10 * time.Second

// secondTimerScript takes the same arguments as the start script. The engine runs it as a health check, so it also
// ends a sandbox that has killed the first timer. It is no file, which the sandbox could delete.
const secondTimerScript = `[ -s ` + timedOutFile + ` ] || { echo yes >` + timedOutFile + `; kill "-$3" 1; }; sleep "$2"; kill -9 -1`

// Needed reports whether the sandbox has a setup or a timeout.
func Needed(spec backend.Spec) bool { return spec.Setup != "" || spec.Timeout > 0 }

// Wrap puts the start script in front of a new container's command.
func Wrap(spec backend.Spec, config *container.Config) error {
	command := spec.FullCommand()
	if len(command) == 0 {
		return errors.New("there is no command to run: give one, or set sandboxes.command in harness.yaml")
	}
	seconds := func(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }
	signal := strings.TrimPrefix(strings.ToUpper(cmp.Or(spec.Image.StopSignal, "TERM")), "SIG")
	timer := []string{seconds(spec.Timeout), seconds(gracePeriod), signal}
	config.Entrypoint, config.Cmd = append([]string{"sh", startScriptFile}, timer...), command
	if spec.Timeout > 0 && !spec.Image.HasHealthCheck {
		config.Healthcheck = &container.HealthConfig{
			Test:     append([]string{"CMD", "sh", "-c", secondTimerScript, "harness-timer"}, timer...),
			Interval: spec.Timeout + 2*time.Second, Timeout: 2 * gracePeriod,
		}
	}
	return nil
}

// Command returns a container's command, without the start script if it has that.
func Command(config *container.Config) []string {
	if slices.Contains(config.Entrypoint, startScriptFile) {
		return config.Cmd
	}
	return slices.Concat(config.Entrypoint, config.Cmd)
}

// Prepare checks that a new container can run the scripts, and gives it them and the files that they write.
func Prepare(ctx context.Context, api client.APIClient, c *container.InspectResponse, spec backend.Spec) error {
	feature, programs := "a setup", []string{"sh"}
	if spec.Timeout > 0 {
		feature, programs = "a timeout", append(programs, "sleep")
	}
	for _, program := range programs {
		found, err := engine.FindProgram(ctx, api, c, program)
		if err != nil {
			return fmt.Errorf("looking for %s in the sandbox: %w", program, err)
		}
		if found == "" {
			return failure.New(errors.ErrUnsupported, "%s needs the program %s, which %s does not have", feature, program, spec.Image.Reference)
		}
	}
	now := time.Now()
	script := func(name, content string) engine.File {
		return engine.File{Header: tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644, ModTime: now}, Content: []byte(content)}
	}
	return engine.WriteFiles(ctx, api, c.ID,
		engine.File{Header: tar.Header{Name: Dir, Typeflag: tar.TypeDir, Mode: 0o755, ModTime: now}},
		script(startScriptFile, startScript),
		// An empty setup is written too, since an image that was committed from a sandbox has that sandbox's.
		script(setupScriptFile, spec.Setup),
		engine.File{Header: tar.Header{Name: timedOutFile, Typeflag: tar.TypeReg, Mode: 0o666, ModTime: now}},
		engine.File{Header: tar.Header{Name: setUpFile, Typeflag: tar.TypeReg, Mode: 0o666, ModTime: now}},
	)
}

// startLag is how long after a command has really started the engine may record its start.
const startLag = 30 * time.Second

// ReadEnding finds out whether a sandbox has timed out, or has failed in its setup. It asks the engine only if the
// sandbox's times or its exit code allow that. The times alone prove nothing: the timer stands still while a laptop sleeps.
func ReadEnding(ctx context.Context, api client.APIClient, s *backend.Sandbox) {
	s.TimedOut, s.SetupFailed = false, false
	if s.State != sandbox.StateExited {
		return
	}
	if ran := s.Finished.Sub(s.Started); s.Timeout > 0 && ran+startLag >= s.Timeout {
		written, err := isWritten(ctx, api, s.ID, timedOutFile)
		if s.TimedOut = written || err != nil && ran >= s.Timeout; s.TimedOut {
			s.ExitCode = sandbox.ExitTimedOut
		}
	}
	if s.HasSetup() && s.ExitCode == sandbox.ExitSetupFailed {
		done, err := IsSetUp(ctx, api, s.ID)
		s.SetupFailed = err == nil && !done
	}
}

// IsSetUp reports whether a container's setup has succeeded.
func IsSetUp(ctx context.Context, api client.APIClient, id string) (bool, error) {
	written, err := isWritten(ctx, api, id, setUpFile)
	// Only the command, which comes after the setup, can have deleted the file.
	if errdefs.IsNotFound(err) {
		return true, nil
	}
	return written, err
}

func isWritten(ctx context.Context, api client.APIClient, id, file string) (bool, error) {
	result, err := engine.CallOn(ctx, api.ContainerStatPath, id, client.ContainerStatPathOptions{Path: file})
	return result.Stat.Size > 0, err
}
