package confine

import (
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestHazardsByPath(t *testing.T) {
	t.Setenv("SSH_AUTH_SOCK", "/srv/keys/socket")
	api, err := client.New(client.WithHost("unix:///opt/engine/api"))
	assert.NilError(t, err)
	for source, want := range map[string]string{
		"/home/dev/src/shop":            "",
		"/tmp/work":                     "",
		"/etc/localtime":                "",
		"/var/lib/app":                  "",
		"/opt/engine":                   "docker-socket",
		"/srv/x/docker.sock":            "docker-socket",
		"/var/run/docker.sock":          "docker-socket",
		"/srv/keys":                     "ssh-agent",
		"/tmp":                          "ssh-agent",
		"/run/dbus/system_bus_socket":   "system-sockets",
		"/run/user/1000":                "docker-socket ssh-agent system-sockets",
		"/home/dev":                     "host-files",
		"/host_mnt/Users/dev/.ssh/key":  "host-files",
		`C:\Users\dev`:                  "host-files",
		"/home/dev/src/../.config/gh/x": "host-files",
	} {
		var exposed []string
		for _, h := range (verifier{api: api}).hazards() {
			exposed = append(exposed, when(h.exposedBy(source, false), string(h.name))...)
		}
		assert.Check(t, is.Equal(strings.Join(exposed, " "), want), source)
	}
}

func FuzzParseStatuses(f *testing.F) {
	f.Add("Name:\tsh\nState:\tS\nPid:\t9\nPPid:\t1\nNSpid:\t9 1\nCapPrm:\t0\nCapBnd:\t200000\nNoNewPrivs:\t1\nSeccomp:\t2\n")
	f.Fuzz(func(t *testing.T, statuses string) {
		all, err := parseStatuses(statuses)
		assert.Assert(t, (err == nil) == (len(all) > 0), "reading nothing must be an error")
	})
}
