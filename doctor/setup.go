package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/build/connect"
)

// oldestAPI is the API version of Docker 20.10.
const oldestAPI = "1.41"

func (c *checker) checkConfig(context.Context) Result {
	project := c.Policy.Project
	summary := fmt.Sprintf("project %s, version %s, %s",
		project.Name, project.Version, text.Count(len(project.Names()), "image"))
	switch {
	case c.ConfigErr != nil:
		return fail("%v", c.ConfigErr).fix("correct it, then check the result with: docker harness config")
	case c.ConfigFile != "":
		return ok("%s: %s", c.ConfigFile, summary)
	case len(project.Names()) == 0:
		return info("no harness.yaml and no Dockerfile: %s", summary).
			fix("docker harness init AGENT (claude, codex, opencode or gemini)")
	}
	return ok("no harness.yaml, so the defaults apply: %s", summary)
}

func (c *checker) checkEngine(ctx context.Context) Result {
	if c.ClientErr != nil {
		return diagnoseClient(c.ClientErr)
	}
	deadline := engine.Timeout(engine.Brief(ctx))
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, engine.TimeoutError{After: deadline})
	defer cancel()
	ping, err := engine.Call(ctx, c.api.Ping, client.PingOptions{})
	if err != nil {
		return diagnoseConnection(c.api.DaemonHost(), err)
	}
	if ping.APIVersion == "" {
		return fail("what answers at %s is not a Docker engine", c.api.DaemonHost()).
			fix("check DOCKER_HOST, or choose another context: docker context ls")
	}
	if versions.LessThan(ping.APIVersion, oldestAPI) {
		return fail("the engine at %s speaks API %s, and %s is the oldest that works",
			c.api.DaemonHost(), ping.APIVersion, oldestAPI).fix("upgrade it to Docker Engine 20.10 or later")
	}
	host, err := engine.ReadHost(ctx, c.api)
	if err != nil {
		return diagnoseConnection(c.api.DaemonHost(), err)
	}
	product, err := engine.ReadProduct(ctx, c.api)
	if err != nil {
		return diagnoseConnection(c.api.DaemonHost(), err)
	}
	store, user := "classic image store ("+host.Driver+")", "rootful"
	if host.ContainerdStore() {
		store = "containerd image store"
	}
	if host.Rootless() {
		user = "rootless"
	}
	return ok("%s (API %s) at %s; %s, cgroup v%s, %s",
		product, ping.APIVersion, c.api.DaemonHost(), store, host.CgroupVersion, user)
}

const fixTLS = "check ca.pem, cert.pem and key.pem in DOCKER_CERT_PATH or in the context, and whether the engine expects TLS"

func diagnoseClient(err error) Result {
	result := fail("%v", err)
	switch {
	case mentions(err, "tls", "pem", "certificate"):
		return result.fix(fixTLS)
	case mentions(err, "context"):
		return result.fix("choose a context that exists (docker context ls) with docker context use, or unset DOCKER_CONTEXT")
	}
	return result.fix("set DOCKER_HOST to an address such as unix:///var/run/docker.sock, or unset it")
}

// diagnoseConnection also looks at the error's text, because the client turns most causes into plain text.
func diagnoseConnection(endpoint string, err error) Result {
	_, timedOut := errors.AsType[engine.TimeoutError](err)
	switch {
	case timedOut:
		return fail("%s: %v", endpoint, err).fix("restart the engine, or check the tunnel or VM in front of it; " +
			"over a slow link, set HARNESS_ENGINE_TIMEOUT=2m")
	case errors.Is(err, fs.ErrPermission), mentions(err, "permission denied while"):
		return fail("no permission to use %s", endpoint).
			fix(`join the socket's group (sudo usermod -aG docker "$USER"), then log in again`)
	case mentions(err, "tls:", "x509", "tls-enabled", "--tlsverify", "https"):
		return fail("TLS to %s failed: %v", endpoint, err).fix(fixTLS)
	case mentions(err, "client version"):
		return fail("%s: %v", endpoint, err).fix("unset DOCKER_API_VERSION")
	case client.IsErrConnectionFailed(err):
		return fail("no engine answers at %s", endpoint).
			fix("start Docker (open Docker Desktop, or: sudo systemctl start docker), " +
				"or choose another context: docker context ls")
	}
	return fail("%s: %v", endpoint, err).fix("try docker info; if that fails too, look at the engine's log")
}

func mentions(err error, words ...string) bool {
	message := strings.ToLower(err.Error())
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(message, word) })
}

func readWorkers(ctx context.Context, api client.APIClient) ([]*buildkit.WorkerInfo, error) {
	builder, err := connect.Engine(ctx, api)
	if err != nil {
		return nil, err
	}
	defer builder.Close()
	workers, err := engine.Do(ctx, func(ctx context.Context) ([]*buildkit.WorkerInfo, error) {
		return builder.ListWorkers(ctx)
	})
	if err != nil {
		return nil, fmt.Errorf("the engine's BuildKit does not answer: %w", err)
	}
	return workers, nil
}

func (c *checker) checkBuildKit(ctx context.Context) Result {
	workers, err := c.workers()
	if err != nil {
		if product, _ := engine.ReadProduct(ctx, c.api); product.Name != "" && product.Name != engine.Docker {
			return fail("%s has no BuildKit, so no image can be built on it", product).fix("use Docker Engine")
		}
		return fail("%v", err).fix("images are built by the BuildKit in a Linux engine: " +
			"let any proxy in front of it pass /grpc and /session")
	}
	if len(workers) == 0 || len(workers[0].Platforms) == 0 {
		return fail("the engine's BuildKit has no worker").fix("restart the engine")
	}
	native := workers[0].Platforms[0]
	return ok("the engine's BuildKit answers, and builds for %s/%s", native.OS, native.Architecture)
}

func (c *checker) checkSubmodules(context.Context) Result {
	if _, err := os.Stat(filepath.Join(c.Root, ".gitmodules")); err != nil {
		return ok("the project has none")
	}
	if c.ClonesWorkspace {
		return ok("a sandbox's checkout gets those that are on this machine")
	}
	return warn("the project has .gitmodules: a sandbox that gets a bundle or a plain clone will lack the submodules").
		fix(`set "workspace: clone", clone with --recurse-submodules, or mount the checkout into the sandbox`)
}
