//go:build throwaway

package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// asUser gives the project's directories to another user, and returns a way to run the plugin as that user. Only root
// can open the engine's socket, so the user reaches the engine through a relay.
func (p *project) asUser(uid uint32) func(args ...string) result {
	own := filepath.Join(p.home, "docker-harness")
	p.try("cp", plugin, own).exits(0)
	p.try("chown", "-hR", fmt.Sprintf("%d:%[1]d", uid), p.home).exits(0)
	assert.NilError(p.t, os.Chmod(filepath.Dir(p.home), 0o755))
	relayed := p.with("HOME=" + p.home).withRelay(func(http.ResponseWriter, *http.Request) bool { return false })
	return func(args ...string) result {
		cmd := relayed.command(own, args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		return p.start(cmd).wait()
	}
}

func ownerOf(t *testing.T, path string) uint32 {
	info, err := os.Stat(path)
	assert.NilError(t, err)
	return info.Sys().(*syscall.Stat_t).Uid
}

func TestAHostUserOtherThanTheImages(t *testing.T) {
	p := parallel(t)
	p.write("Dockerfile", withUsers+"COPY private /private\nUSER node\n")
	p.write("private/file", "")
	harness := p.asUser(1234)
	harness("doctor", "--build-images").exits(0).says("uid 1000 cannot write to "+p.dir+", which belongs to uid 1234", `"user: host"`)
	harness("run", "-v", ".:/workspace", "touch", "/workspace/work").exits(1).says("uid 1000 cannot write to "+p.dir, `"user: host"`)

	p.write("harness.yaml", "sandboxes: {user: host}")
	harness("run", "-v", ".:/workspace", "touch", "/workspace/work").exits(0).omits("cannot write")
	assert.Check(t, is.Equal(ownerOf(t, p.dir+"/work"), uint32(1234)))
	harness("doctor").exits(0).says("new sandboxes run as 1234:1234, who can write")
	p.with("SUDO_UID=1234", "SUDO_GID=1234").must("run", "id", "-u").says("1234\n")

	assert.NilError(t, os.Chmod(p.dir+"/private/file", 0))
	harness("images", "ls").exits(0).says("freshness is not known", "permission denied")
	p.leftNothing()
}

func TestGivingAHomeNeverChangesAMount(t *testing.T) {
	p := parallel(t).withBase("  user: '1001'")
	const passwd = "root:x:0:0::/root:/bin/sh\n"
	p.write("passwd", passwd)
	p.write("homes/harness/file", "")
	const script = `touch ~/new; echo "home $HOME"`
	p.harness("run", "-v", "./passwd:/etc/passwd", "-v", "./homes:/home", "sh", "-ec", script).exits(0).says("home /home-harness\n")
	p.harness("run", "-v", "./homes/harness:/home/harness", "sh", "-ec", script).exits(1).says("uid 1001 cannot write to " + p.dir + "/homes/harness")
	assert.Check(t, is.Equal(p.read("passwd"), passwd))
	assert.NilError(t, filepath.WalkDir(p.dir, func(path string, _ fs.DirEntry, err error) error {
		assert.Check(t, is.Equal(ownerOf(t, path), uint32(0)), path)
		return err
	}))
}

func TestHostIsRootOnARootlessEngine(t *testing.T) {
	p := parallel(t).withBase("  user: host").with("SUDO_UID=1234", "SUDO_GID=1234")
	rootless := p.withRelayHandler(func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/info") {
			engine.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		engine.ServeHTTP(answer, r)
		_, _ = w.Write([]byte(strings.Replace(answer.Body.String(), `"SecurityOptions":[`, `"SecurityOptions":["name=rootless",`, 1)))
	})
	assert.Check(t, is.Equal(p.inspect(rootless.must("run", "-d", "true").lines()[0], "{{.Config.User}}"), "0:0"))
}
