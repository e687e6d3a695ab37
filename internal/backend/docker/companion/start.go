package companion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

// readiness says how to tell that a service can be used.
type readiness struct {
	Command []string
	// Listens is set if it must also accept TCP connections. While PostgreSQL's official image creates its database,
	// a server that only local clients can reach is running, and pg_isready already succeeds.
	Listens bool
	Timeout time.Duration
}

// Missing returns the companions that a sandbox was created with, and that are not among the ones that it has now.
// Only their Service is set.
func Missing(s backend.Sandbox, present []Companion) (missing []Companion) {
	expected := slices.Clone(s.Services)
	if s.HasRelay() {
		expected = append(expected, "")
	}
	for _, service := range expected {
		if !slices.ContainsFunc(present, func(c Companion) bool { return c.Service == service }) {
			missing = append(missing, Companion{Service: service})
		}
	}
	return missing
}

// StartAll starts a sandbox's companions, and returns when all are ready or as soon as one has failed.
// Of a running sandbox, it starts only those that are down.
func StartAll(ctx context.Context, api client.APIClient, s backend.Sandbox) error {
	all, err := OfSandbox(ctx, api, s.ID)
	if err != nil {
		return err
	}
	if missing := Missing(s, all); len(missing) > 0 {
		return failure.New(sandbox.ErrServiceFailed, "%s has been removed, and only a new sandbox can have it again", missing[0])
	}
	if s.Running() {
		all = slices.DeleteFunc(all, Companion.Running)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	engine.Map(api, all, func(c Companion) error {
		err := c.start(ctx, api)
		// A prune may have decided to stop the previous run, and its request may have reached this one.
		if s.Exited() && errors.Is(err, errExited) {
			err = c.start(ctx, api)
		}
		if err != nil {
			fail(failure.New(sandbox.ErrServiceFailed, "%s did not start: %w", c, err))
		}
		return err
	})
	return context.Cause(ctx)
}

// errExited marks the failure of a companion that ended before it was ready.
var errExited = errors.New("it exited")

// launch starts the companion, and does not wait until it is ready.
func (c Companion) launch(ctx context.Context, api client.APIClient) error {
	// An abandoned request could start the container while its caller is removing it.
	_, err := engine.CallOn(engine.Slow(context.WithoutCancel(ctx)), api.ContainerStart, c.ID, client.ContainerStartOptions{})
	return err
}

func (c Companion) start(ctx context.Context, api client.APIClient) error {
	if err := c.launch(ctx, api); err != nil {
		return err
	}
	ready := readiness{Timeout: engine.Timeout(engine.Slow(ctx))}
	if c.Service != "" {
		if err := json.Unmarshal([]byte(c.Labels[labelReady]), &ready); err != nil {
			return fmt.Errorf("its label %s cannot be read: %w", labelReady, err)
		}
	}
	deadline := time.Now().Add(ready.Timeout)
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var last *container.InspectResponse
	obstacle := "it gave no answer"
	pauses := &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 1.5, MaxInterval: 250 * time.Millisecond}
	_, err := backoff.Retry(waiting, func() (struct{}, error) {
		details, err := engine.Inspect(waiting, api, c.ID)
		if err != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		if last = details; !details.State.Running {
			return struct{}{}, backoff.Permanent(exitError(details))
		}
		// A connection can time out at the deadline before the context says that it has passed.
		if err = c.checkReady(waiting, api, details, ready); err != nil && time.Now().Before(deadline) {
			obstacle = err.Error()
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err == nil || ctx.Err() != nil {
		return err
	}
	if !time.Now().Before(deadline) {
		err = fmt.Errorf("it was not ready within %s (ready-timeout), because %s", units.Duration(ready.Timeout), obstacle)
	}
	err = c.withLog(ctx, api, last, err)
	if last != nil && !last.State.Running {
		return failure.WithKind(errExited, err)
	}
	return err
}

func exitError(details *container.InspectResponse) error {
	if details.State.OOMKilled {
		return fmt.Errorf("it ran out of memory at its limit of %s", units.Memory(details.HostConfig.Memory))
	}
	return fmt.Errorf("it exited with code %d", details.State.ExitCode)
}

func (c Companion) checkReady(ctx context.Context, api client.APIClient, details *container.InspectResponse, ready readiness) error {
	if c.Service == "" {
		var log strings.Builder
		err := engine.Logs(ctx, api, details, client.ContainerLogsOptions{Since: engine.SinceLastStop(details)}, &log)
		if err == nil && !strings.Contains(log.String(), "listening") {
			err = errors.New("it is not listening")
		}
		return err
	}
	if health := details.State.Health; ready.Command == nil && health != nil && health.Status != container.Healthy {
		return fmt.Errorf("the state of its image's health check is %s", health.Status)
	}
	if ready.Listens && !mayBeListening(ctx, api, c.ID) {
		return errors.New("it listens on no TCP port that the sandbox could reach")
	}
	if ready.Command == nil {
		return nil
	}
	var output text.FirstBytes
	code, err := engine.Exec(ctx, api, c.ID, client.ExecCreateOptions{Cmd: ready.Command}, nil, &output, &output)
	if err == nil && code != 0 {
		err = errors.New(strings.TrimSuffix(fmt.Sprintf("its ready command exited with code %d: %s", code, output), ": "))
	}
	return err
}

// mayBeListening looks in the kernel's tables for a listening socket that is not on a loopback address.
// Without a shell that cannot be known, and the answer is yes.
func mayBeListening(ctx context.Context, api client.APIClient, id string) bool {
	const script = `for table in /proc/net/tcp /proc/net/tcp6; do while read -r line; do echo "$line"; done <$table; done 2>/dev/null; true`
	tables, err := engine.Script{Text: script}.Output(ctx, api, id)
	return errors.Is(err, engine.ErrNoShell) || listensOutside(tables)
}

func listensOutside(tables string) bool {
	const ipv6Loopback = "00000000000000000000000001000000"
	// An address is in hexadecimal with its last byte first, and the state 0A means "listening".
	listeners := regexp.MustCompile(`(?m)^ *\d+: (\w+):\w+ \w+:\w+ 0A `).FindAllStringSubmatch(tables, -1)
	return slices.ContainsFunc(listeners, func(match []string) bool {
		return !strings.HasSuffix(match[1], "7F") && match[1] != ipv6Loopback
	})
}

// withLog adds the end of the companion's log to an error, and hides the values of its variables in both.
func (c Companion) withLog(ctx context.Context, api client.APIClient, details *container.InspectResponse, err error) error {
	if details == nil {
		return err
	}
	if c.Service == "" && details.State.ExitCode == 127 {
		return errors.New("ports behind an allowlist need perl in the proxy's image (network.proxy-image)")
	}
	var log strings.Builder
	_ = engine.Logs(ctx, api, details, client.ContainerLogsOptions{Tail: "20"}, &log)
	variables := backend.Sandbox{Env: details.Config.Env}
	return errors.New(variables.Mask(err.Error()) + backend.QuoteLog(variables.LastLines(log.String(), 20)))
}
