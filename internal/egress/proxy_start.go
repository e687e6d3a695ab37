package egress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/egress/squid"
)

// ErrNoOpenSSL means that the proxy's image has a Squid that cannot put keys in.
var ErrNoOpenSSL = errors.New("network.keys needs a proxy image with Debian's squid-openssl, and this one has plain Squid")

// startProxy starts a proxy unless it is running, and returns once it is listening.
func startProxy(ctx context.Context, api client.APIClient, proxy *container.InspectResponse) (err error) {
	if !proxy.State.Running {
		if _, err = engine.CallOn(ctx, api.ContainerStart, proxy.ID, client.ContainerStartOptions{}); err == nil {
			proxy, err = engine.Inspect(ctx, api, proxy.ID)
		}
		if err != nil {
			return fmt.Errorf("starting the proxy: %w", err)
		}
	}
	// If the first lines have been rotated out of the log, a request shows the same thing.
	return awaitLine(ctx, api, proxy, engine.SinceLastStop(proxy), listeningLine+"|(?m)^TCP_")
}

// reloadProxy makes a running proxy read its configuration again. Its open connections stay open.
func reloadProxy(ctx context.Context, api client.APIClient, proxy *container.InspectResponse) error {
	var last strings.Builder
	if err := engine.Logs(ctx, api, proxy, client.ContainerLogsOptions{Tail: "1", Timestamps: true}, &last); err != nil {
		return err
	}
	stamp, _, _ := strings.Cut(last.String(), " ")
	lastLineAt, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return fmt.Errorf("reading the proxy's log: %w", err)
	}
	if _, err := engine.CallOn(ctx, api.ContainerKill, proxy.ID, client.ContainerKillOptions{Signal: "HUP"}); err != nil {
		return fmt.Errorf("reloading the proxy: %w", err)
	}
	return awaitLine(ctx, api, proxy, lastLineAt.Add(time.Nanosecond).Format(time.RFC3339Nano), listeningLine)
}

const listeningLine = "Accepting .*HTTP Socket connections"

var errSeen = errors.New("the line has been seen")

// watchedLog is a writer that fails with errSeen as soon as it has been given a line that it waits for.
type watchedLog struct {
	awaited *regexp.Regexp
	seen    []byte
}

func (l *watchedLog) Write(p []byte) (int, error) {
	lineStart := bytes.LastIndexByte(l.seen, '\n') + 1
	if l.seen = append(l.seen, p...); l.awaited.Match(l.seen[lineStart:]) {
		return 0, errSeen
	}
	return len(p), nil
}

// upstreamLogin is in a line that Squid quotes if it cannot use it.
var upstreamLogin = lazy.Regexp(`login=\S+`)

func awaitLine(ctx context.Context, api client.APIClient, proxy *container.InspectResponse, since, pattern string) error {
	log := watchedLog{awaited: regexp.MustCompile(pattern)}
	err := engine.Logs(ctx, api, proxy, client.ContainerLogsOptions{Follow: true, Since: since}, &log)
	switch {
	case errors.Is(err, errSeen):
		return nil
	case bytes.Contains(log.seen, []byte(squid.NoOpenSSL)):
		return ErrNoOpenSSL
	case err == nil:
		lines := strings.Split(strings.TrimSpace(upstreamLogin().ReplaceAllString(string(log.seen), "login=***")), "\n")
		err = fmt.Errorf("its image needs sh and squid; it exited after printing: %s", strings.Join(lines[max(len(lines)-3, 0):], "; "))
	}
	return fmt.Errorf("waiting for the proxy: %w", err)
}
