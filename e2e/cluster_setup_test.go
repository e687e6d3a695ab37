//go:build throwaway && cluster

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"
)

// cluster is a throwaway Kubernetes cluster, with an engine that can push to its registry.
type cluster struct {
	name, kubeconfig, registry, kubectl, server string
	engine                                      *throwaway
}

func newCluster(t testing.TB) *cluster {
	t.Helper()
	c := &cluster{name: "k" + strings.ToLower(rand.Text()[:8]), engine: newThrowaway(t)}
	p := c.engine.project()
	t.Cleanup(func() {
		out, err := runOutsideTests(filepath.Join(repository, "hack", "cluster"), "down", c.name)
		assert.Check(t, err, "%s", out)
	})
	exported := strings.Fields(p.hack("cluster", "up", c.name)[0])
	_, c.kubeconfig, _ = strings.Cut(exported[1], "=")
	_, c.registry, _ = strings.Cut(exported[2], "=")
	c.kubectl = p.hack("cluster", "kubectl")[0]
	c.server = p.try(c.kubectl, "--kubeconfig", c.kubeconfig, "config", "view", "-o", "jsonpath={.clusters[0].cluster.server}").exits(0).stdout

	pid, err := os.ReadFile(filepath.Join(filepath.Dir(strings.TrimPrefix(c.engine.host, "unix://")), "pid"))
	assert.NilError(t, err)
	p.hack("cluster", "relay", c.name, strings.TrimSpace(string(pid)))
	p.loadGitImage()
	for _, image := range []string{base, gitImage} {
		p.docker("tag", image, c.image(image))
		p.docker("push", c.image(image))
	}
	return c
}

func (c *cluster) image(name string) string { return c.registry + "/" + name }

// tenant is a project with a namespace of its own, in which it has only the Role from the examples. It has no engine.
type tenant struct {
	*project

	cluster    *cluster
	kubeconfig string
}

func (c *cluster) tenant(t testing.TB) tenant {
	t.Helper()
	p := newProject(t, "DOCKER_HOST=unix:///nonexistent")
	p.alone = true
	n := tenant{project: p, cluster: c, kubeconfig: filepath.Join(p.home, "kubeconfig")}
	n.kubectl("create", "namespace", p.name)
	n.kubectl("apply", "-f", example("role.yaml"))
	token := n.kubectl("create", "token", "docker-harness")
	assert.NilError(t, os.WriteFile(n.kubeconfig, fmt.Appendf(nil, `
clusters: [{name: test, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: "team/test", context: {cluster: test, user: test}}]
`, c.server, token), 0o600))
	n.project = p.with("KUBECONFIG="+n.kubeconfig, "HARNESS_CLUSTER=team/test/"+p.name)
	n.configure("")
	return n
}

func example(name string) string { return filepath.Join(repository, "examples", "kubernetes", name) }

// counted returns the same tenant behind a relay, and a function that runs a command and counts its requests by kind.
func (n tenant) counted() (tenant, func(args ...string) map[string]int) {
	var mutex sync.Mutex
	var counts map[string]int
	server, err := url.Parse(n.cluster.server)
	assert.NilError(n.t, err)
	forward := httputil.NewSingleHostReverseProxy(server)
	forward.Transport, forward.ErrorLog = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}, log.New(io.Discard, "", 0)
	relay := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The path has the resource, and may go on with a name and a subresource.
		parts := strings.Split(strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/"+n.name+"/"), "/")
		if len(parts) > 1 {
			parts[1] = "NAME"
		}
		mutex.Lock()
		if counts != nil {
			counts[r.Method+" "+strings.Join(parts, "/")]++
		}
		mutex.Unlock()
		forward.ServeHTTP(w, r)
	}))
	n.t.Cleanup(relay.Close)
	n.write("../counted", strings.Replace(n.read("../kubeconfig"), n.cluster.server, relay.URL, 1))
	n.project = n.with("KUBECONFIG=" + filepath.Join(n.home, "counted"))
	swap := func(next map[string]int) (last map[string]int) {
		mutex.Lock()
		defer mutex.Unlock()
		last, counts = counts, next
		return last
	}
	return n, func(args ...string) map[string]int {
		swap(map[string]int{})
		n.must(args...)
		return swap(nil)
	}
}

// configure writes harness.yaml. The settings go into its section sandboxes, and the lines follow that.
func (n tenant) configure(settings string, lines ...string) {
	n.write("harness.yaml", fmt.Sprintf("sandboxes: {image: %q, min-age: 0, %s}\n%s\n", n.cluster.image(gitImage), settings, strings.Join(lines, "\n")))
}

// kubectl acts as the cluster's administrator, in the tenant's namespace.
func (n tenant) kubectl(args ...string) string {
	n.t.Helper()
	global := []string{"--kubeconfig", n.cluster.kubeconfig, "--cache-dir", filepath.Join(filepath.Dir(n.cluster.kubeconfig), "cache"), "-n", n.name}
	return strings.TrimSpace(n.try(n.cluster.kubectl, append(global, args...)...).exits(0).stdout)
}

func (n tenant) runArgs(short, script string, flags ...string) []string {
	return append(append([]string{"run", "--name", n.container(short)}, flags...), "sh", "-ec", commitFunction+script)
}

// idle starts a detached sandbox, and returns its name when a script has run in it.
func (n tenant) idle(short, script string, flags ...string) string {
	n.t.Helper()
	n.must(n.runArgs(short, script+"\necho ready; exec sleep 3600", append(flags, "-d")...)...)
	until(n.t, "it is ready", func() bool { return strings.Contains(n.must("logs", n.container(short)).stdout, "ready") })
	return n.container(short)
}

func (n tenant) checkIsEmpty() {
	n.t.Helper()
	assert.Equal(n.t, n.kubectl("get", "pods", "-o", "name"), "")
	until(n.t, "the Secrets have gone with their pods", func() bool { return n.kubectl("get", "secrets", "-o", "name") == "" })
}
