// Package egress gives a sandbox a closed network of its own, whose one way out is a Squid proxy with an allow-list.
//
// A proxy serves every sandbox of a project that has the same policy, and is never reconfigured:
// a new policy gets a new proxy.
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

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/sandbox"
)

const (
	labelProxyProject = "harness.proxy.project"
	labelProxyPolicy  = "harness.proxy.allow"
	// labelProxyName is the container's own name, which a commit of it would not have.
	labelProxyName = "harness.proxy.name"
)

// Gate is a policy with the image that enforces it.
type Gate struct {
	Project string
	Policy  allowlist.List
	ImageID string
}

// proxyName is the same for every process that wants this gate, and the engine lets only one of them create it.
func (g Gate) proxyName() string {
	return "harness-proxy-" + g.Project + "-" + digest(squidConfig(g.Policy), g.ImageID)
}

// ensure returns once the gate's proxy runs and listens.
func (g Gate) ensure(ctx context.Context, api client.APIClient) (id string, err error) {
	name := g.proxyName()
	proxy, err := engine.Inspect(ctx, api, name)
	if errdefs.IsNotFound(err) {
		proxy, err = g.create(ctx, api, name)
	}
	if err == nil && !proxy.State.Running {
		if _, err = engine.CallOn(ctx, api.ContainerStart, proxy.ID, client.ContainerStartOptions{}); err == nil {
			proxy, err = engine.Inspect(ctx, api, proxy.ID)
		}
	}
	if err != nil {
		return "", fmt.Errorf("starting the proxy: %w", err)
	}
	return proxy.ID, awaitListening(ctx, api, proxy)
}

// create also waits out another process's creation, which takes the name some time before it can be inspected.
func (g Gate) create(ctx context.Context, api client.APIClient, name string) (*container.InspectResponse, error) {
	return engine.Do(ctx, func(ctx context.Context) (*container.InspectResponse, error) {
		for {
			if _, err := engine.Call(ctx, api.ContainerCreate, g.container(name)); err != nil && !errdefs.IsConflict(err) {
				return nil, err
			}
			if proxy, err := engine.Inspect(ctx, api, name); !errdefs.IsNotFound(err) {
				return proxy, err
			}
			if err := parallel.Sleep(ctx, 50*time.Millisecond); err != nil {
				return nil, err
			}
		}
	})
}

func (g Gate) container(name string) client.ContainerCreateOptions {
	return client.ContainerCreateOptions{
		Name: name,
		Config: &container.Config{
			Image: g.ImageID, User: "65534:65534", WorkingDir: "/",
			Entrypoint:  []string{"sh", "-c", `printf %s "$SQUID_CONFIG" >/tmp/squid.conf && exec squid -N -f /tmp/squid.conf`},
			Env:         []string{"SQUID_CONFIG=" + squidConfig(g.Policy)},
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
			Labels:      map[string]string{labelProxyProject: g.Project, labelProxyPolicy: g.Policy.String(), labelProxyName: name, sandbox.LabelProject: ""},
		},
		HostConfig: &container.HostConfig{
			CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"},
			ReadonlyRootfs: true, Tmpfs: map[string]string{"/tmp": "size=8m,mode=1777"},
			// It has a leg in two networks, and must not become a router between them.
			Sysctls:       map[string]string{"net.ipv4.ip_forward": "0"},
			RestartPolicy: container.RestartPolicy{Name: container.RestartPolicyUnlessStopped},
			LogConfig:     container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "10m", "max-file": "3"}},
			Resources:     container.Resources{Memory: 512 << 20, MemorySwap: 512 << 20},
		},
	}
}

var errListening = errors.New("it listens")

// startupLog ends the reading of a log as soon as Squid says that it listens.
type startupLog struct{ seen []byte }

func (l *startupLog) Write(p []byte) (int, error) {
	// A refusal shows it too, where the first lines have already been rotated away.
	if l.seen = append(l.seen, p...); bytes.Contains(l.seen, []byte("Accepting HTTP")) || bytes.Contains(l.seen, []byte("TCP_DENIED")) {
		return 0, errListening
	}
	return len(p), nil
}

func awaitListening(ctx context.Context, api client.APIClient, proxy *container.InspectResponse) error {
	var log startupLog
	err := engine.Logs(ctx, api, proxy, client.ContainerLogsOptions{Follow: true, Since: proxy.State.StartedAt}, &log)
	if errors.Is(err, errListening) {
		return nil
	}
	if err == nil {
		lines := strings.Split(strings.TrimSpace(string(log.seen)), "\n")
		err = fmt.Errorf("its image needs sh and squid; it ended with: %s", strings.Join(lines[max(len(lines)-3, 0):], "; "))
	}
	return fmt.Errorf("waiting for the proxy: %w", err)
}

// Proxy is a proxy that exists.
type Proxy struct {
	Gate

	ID, Name string
	Running  bool
	Created  time.Time
	// networks are the closed networks that it serves, by name.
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
			Gate: Gate{Project: project, Policy: allowlist.ParseList(c.Labels[labelProxyPolicy]), ImageID: c.ImageID},
			ID:   c.ID, Name: engine.Name(c), Running: c.State == container.StateRunning, Created: time.Unix(c.Created, 0), networks: map[string]bool{},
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
