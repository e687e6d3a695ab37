//go:build release && throwaway

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

const modulePath = "github.com/docker-harness/docker-harness"

// moduleProxy writes a Go module proxy that serves the repository's last commit under each of the given versions, and
// returns its address.
func (p *project) moduleProxy(versions ...string) string {
	p.try("git", "clone", "-q", "file://"+repository, "source").exits(0)
	const dir = "proxy/" + modulePath + "/@v/"
	for _, version := range versions {
		var archive bytes.Buffer
		assert.NilError(p.t, zip.CreateFromDir(&archive, module.Version{Path: modulePath, Version: version}, filepath.Join(p.dir, "source")))
		p.write(dir+version+".zip", archive.String())
		p.write(dir+version+".mod", p.read("source/go.mod"))
		p.write(dir+version+".info", fmt.Sprintf(`{"Version": %q}`, version))
	}
	p.write(dir+"list", strings.Join(versions, "\n"))
	return "file://" + filepath.Join(p.dir, "proxy")
}

func TestReleaseFromGoInstall(t *testing.T) {
	const tag, commit = "v0.9.8", "0123456789ab"
	const pseudoVersion = "v0.9.9-0.20260102030405-" + commit
	p := projectWithoutPlugin(t)
	// The dependencies come from this machine's module cache, which needs the go.mod file of each.
	p.try("go", "-C", repository, "mod", "graph").exits(0)
	dependencies := "file://" + p.try("go", "env", "GOMODCACHE").exits(0).lines()[0] + "/cache/download"
	installer := p.with(
		"GOPROXY="+p.moduleProxy(tag, pseudoVersion)+","+dependencies, "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=",
		"GOBIN="+p.home+"/docker/cli-plugins",
		// The made-up versions must stay out of the real module cache. With -trimpath, the build cache can still be
		// used.
		"GOMODCACHE="+p.home+"/modules", "GOFLAGS=-modcacherw -trimpath",
	)
	install := func(version string) {
		assert.NilError(t, os.RemoveAll(p.home+"/docker/cli-plugins/docker-harness"))
		installer.try("go", "install", modulePath+"/cli-plugins/docker-harness@"+version).exits(0)
	}

	install(pseudoVersion)
	assert.Check(t, is.Equal(p.must("version", "--format", "{{.Version}} {{.Commit}}").stdout, pseudoVersion+" "+commit+"\n"))

	install(tag)
	p.must("version").says("version " + tag + ",")
	p.must("--version").says("version " + tag + "\n")
	assert.Check(t, is.Contains(p.docker("info", "--format", "{{range .ClientInfo.Plugins}}{{.Name}}={{.Version}} {{end}}"), "harness="+tag))
	p.checkBasicUse()
}
