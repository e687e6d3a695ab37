//go:build throwaway && release

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

// Wine is not Windows, but it runs the same binary, with Windows' paths and without its Unix calls.
func TestReleaseForWindowsRunsUnderWine(t *testing.T) {
	e, p := alone(t)
	const image = "harness-test/wine:1"
	p.loadDebian("wine", image)
	p.with("GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0").
		setUp("go", "build", "-C", repository, "-o", filepath.Join(p.dir, "docker-harness.exe"), "./cli-plugins/docker-harness")
	p.write("harness.yaml", "project: "+p.name+"\r\nlimits: {memory: 2g}\r\n")
	running, stopped := p.running("running"), p.exited("stopped", "true")
	p.must("sandboxes", "keep", stopped)

	wine := p.docker("run", "-d", "--network", "none", "-v", p.dir+":/project", "-w", "/project",
		"-v", strings.TrimPrefix(e.host, "unix://")+":/engine.sock", "-e", "DOCKER_HOST=tcp://127.0.0.1:2375", "-e", "WINEDEBUG=-all",
		image, "socat", "TCP-LISTEN:2375,bind=127.0.0.1,fork,reuseaddr", "UNIX:/engine.sock")
	onWindows := func(args ...string) result {
		return p.setUp("docker", append([]string{"exec", wine, "wine", "docker-harness.exe"}, args...)...)
	}
	onWindows("version").says("docker harness version")
	onWindows("config").says(p.name, "2GiB", "harness.yaml:2")
	onWindows("sandboxes", "ls").says(running, "in-use", stopped, "marked to keep")
}
