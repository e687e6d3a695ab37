// Package egress restricts which hosts a sandbox can reach. The sandbox gets a closed network of its own:
// a network whose only way out is a Squid proxy that enforces an allowlist.
//
// One proxy serves all the sandboxes of a project that have the same allowlist.
// A proxy is never reconfigured. A new allowlist gets a new proxy.
package egress

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/sandbox"
)

const (
	labelProxyProject   = "harness.proxy.project"
	labelProxyAllowlist = "harness.proxy.allow"
	// labelProxyName repeats the container's name. A container that merely inherited the labels has another name.
	labelProxyName = "harness.proxy.name"
)

// Gate describes a proxy: its project, the allowlist that it enforces, and the image that it runs.
type Gate struct {
	Project string
	Policy  allowlist.List
	ImageID string
}

// proxyName is the same in every process that wants this proxy, so the engine lets only one of them create it.
func (g Gate) proxyName() string {
	return "harness-proxy-" + g.Project + "-" + digest(squidConfig(g.Policy), g.ImageID)
}

// ensureProxy creates and starts the gate's proxy if necessary, and returns once it is listening.
func (g Gate) ensureProxy(ctx context.Context, api client.APIClient) (id string, err error) {
	name := g.proxyName()
	proxy, err := engine.Inspect(ctx, api, name)
	if errdefs.IsNotFound(err) {
		proxy, err = g.createProxy(ctx, api, name)
	}
	if err == nil && !proxy.State.Running {
		if _, err = engine.CallOn(ctx, api.ContainerStart, proxy.ID, client.ContainerStartOptions{}); err == nil {
			proxy, err = engine.Inspect(ctx, api, proxy.ID)
		}
	}
	if err != nil {
		return "", fmt.Errorf("starting the proxy: %w", err)
	}
	return proxy.ID, waitUntilListening(ctx, api, proxy)
}

// createProxy creates the proxy, or waits for another process that is creating it at the same time.
// The engine reserves a container's name some time before the container can be inspected.
func (g Gate) createProxy(ctx context.Context, api client.APIClient, name string) (*container.InspectResponse, error) {
	return engine.Do(ctx, func(ctx context.Context) (*container.InspectResponse, error) {
		return backoff.Retry(ctx, func() (*container.InspectResponse, error) {
			_, err := engine.Call(ctx, api.ContainerCreate, g.proxyOptions(name))
			if err != nil && !errdefs.IsConflict(err) {
				return nil, backoff.Permanent(err)
			}
			proxy, err := engine.Inspect(ctx, api, name)
			if err != nil && !errdefs.IsNotFound(err) {
				return nil, backoff.Permanent(err)
			}
			return proxy, err
		}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(0))
	})
}

func (g Gate) proxyOptions(name string) client.ContainerCreateOptions {
	const startSquid = `printf %s "$SQUID_CONFIG" >/tmp/squid.conf && exec squid -N -f /tmp/squid.conf`
	return client.ContainerCreateOptions{
		Name: name,
		Config: &container.Config{
			Image: g.ImageID, User: "65534:65534", WorkingDir: "/",
			Entrypoint:  []string{"sh", "-c", startSquid},
			Env:         []string{"SQUID_CONFIG=" + squidConfig(g.Policy)},
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
			Labels: map[string]string{
				labelProxyProject: g.Project, labelProxyAllowlist: g.Policy.String(), labelProxyName: name,
				// The proxy is not a sandbox, even if its image has this label.
				sandbox.LabelProject: "",
			},
		},
		HostConfig: &container.HostConfig{
			CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"},
			ReadonlyRootfs: true, Tmpfs: map[string]string{"/tmp": "size=8m,mode=1777"},
			// The proxy is connected to several networks, and must not route packets between them.
			Sysctls:       map[string]string{"net.ipv4.ip_forward": "0"},
			RestartPolicy: container.RestartPolicy{Name: container.RestartPolicyUnlessStopped},
			LogConfig: container.LogConfig{
				Type: "json-file", Config: map[string]string{"max-size": "10m", "max-file": "3"},
			},
			Resources: container.Resources{Memory: 512 << 20, MemorySwap: 512 << 20},
		},
	}
}

var errListening = errors.New("the proxy is listening")

// startupLog is a writer that fails with errListening as soon as Squid's log shows that it is listening.
type startupLog struct{ seen []byte }

func (l *startupLog) Write(p []byte) (int, error) {
	l.seen = append(l.seen, p...)
	// If the first lines have been rotated out of the log, a refused request shows the same thing.
	if bytes.Contains(l.seen, []byte("Accepting HTTP")) || bytes.Contains(l.seen, []byte("TCP_DENIED")) {
		return 0, errListening
	}
	return len(p), nil
}

func waitUntilListening(ctx context.Context, api client.APIClient, proxy *container.InspectResponse) error {
	var log startupLog
	err := engine.Logs(ctx, api, proxy, client.ContainerLogsOptions{Follow: true, Since: proxy.State.StartedAt}, &log)
	if errors.Is(err, errListening) {
		return nil
	}
	if err == nil {
		lines := strings.Split(strings.TrimSpace(string(log.seen)), "\n")
		lastLines := strings.Join(lines[max(len(lines)-3, 0):], "; ")
		err = fmt.Errorf("its image needs sh and squid; it exited after printing: %s", lastLines)
	}
	return fmt.Errorf("waiting for the proxy: %w", err)
}

// Proxy is a proxy container on the engine.
type Proxy struct {
	Gate

	ID, Name string
	Running  bool
	Created  time.Time
	// networks holds the names of the closed networks that it is attached to.
	networks map[string]bool
}

func readProxies(ctx context.Context, api client.APIClient, project string) ([]Proxy, error) {
	listed, err := engine.Containers(ctx, api, labelProxyProject+"="+project)
	var proxies []Proxy
	for _, c := range listed {
		if c.Labels[labelProxyName] != engine.Name(c) {
			continue
		}
		p := Proxy{
			Gate: Gate{Project: project, Policy: allowlist.ParseList(c.Labels[labelProxyAllowlist]), ImageID: c.ImageID},
			ID:   c.ID, Name: engine.Name(c), Running: c.State == container.StateRunning,
			Created: time.Unix(c.Created, 0), networks: map[string]bool{},
		}
		if c.NetworkSettings != nil {
			for name := range c.NetworkSettings.Networks {
				if strings.HasPrefix(name, containers.NetworkPrefix) {
					p.networks[name] = true
				}
			}
		}
		proxies = append(proxies, p)
	}
	return proxies, err
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:5])
}
