//go:build throwaway

package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// startPostgres does what the official image does: a server that only local clients can reach sets the database up,
// and pg_isready succeeds meanwhile.
const startPostgres = `#!/bin/sh -e
PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
if [ ! -e /data/db ]; then
	echo "$POSTGRES_PASSWORD" >/tmp/password
	initdb --no-sync -D /data/db --pwfile /tmp/password -A scram-sha-256 >/dev/null
	echo 'host all all all scram-sha-256' >>/data/db/pg_hba.conf
	pg_ctl -D /data/db -o "-c listen_addresses=''" start; sleep 2; pg_ctl -D /data/db stop
fi
exec "$@" -D /data/db -c fsync=off -c listen_addresses='*'
`

// buildPostgres builds Debian's PostgreSQL as the image postgres:test. Its user may use sudo.
func (p *project) buildPostgres() {
	p.loadDebian("postgres", "debian-postgres")
	p.write("postgres/start", startPostgres)
	p.write("postgres/harness.yaml", "project: postgres\nversion: test\nimages: {db: {repository: postgres}}")
	p.write("postgres/Dockerfile", `FROM debian-postgres
COPY start /start
RUN chmod 755 /start && install -d -o postgres /data /var/run/postgresql && echo 'postgres ALL=NOPASSWD: ALL' >>/etc/sudoers
USER postgres
VOLUME /data
EXPOSE 5432
STOPSIGNAL SIGINT
ENTRYPOINT ["/start"]`)
	p.must("-C", "postgres", "images", "build", "-q")
}

// companions lists the containers that serve the project's sandboxes. Its arguments are for docker ps.
func (p *project) companions(flags ...string) []string {
	return strings.Fields(p.docker(append([]string{"ps", "--format", "{{.Names}}", "--filter", "label=harness.companion.project=" + p.name}, flags...)...))
}

func (p *project) leftNoVolume() {
	p.t.Helper()
	assert.Check(p.t, is.Equal(p.docker("volume", "ls", "-q"), ""))
}

func TestServicesWithPostgreSQL(t *testing.T) {
	e, p := alone(t)
	e.startMockInternet(p)
	p.buildPostgres()
	p = p.with("KEY=made-up-key")
	const psql = "psql -qtA postgres://postgres:secret@db -c "
	for _, network := range []string{"", "network: {allow: [ok.example.com], proxy-image: '" + debian + "'}"} {
		p.write("harness.yaml", `
sandboxes: {image: debian-postgres, env: [KEY], setup: `+psql+`"create table notes (note text)"}
services:
  db: {image: "postgres:test", env: {POSTGRES_PASSWORD: secret}, command: [postgres], ready: pg_isready}
  web: {image: "`+base+`", command: httpd -f -h /etc, ready: "nc 127.0.0.1 80 </dev/null", limits: {memory: 64m}}
limits: {pids: 200}
`+network)
		p.must("run", "-d", "--count", "2", "--name", "a", "--run", "r", "sleep", "3600")
		p.must("exec", "a-1", "sh", "-c", psql+`"insert into notes values ('from one')"`)
		p.must("exec", "a-2", "sh", "-c", psql+`"select count(*) from notes"`).says("0\n")
		assert.Check(t, is.Len(p.sandboxes("-a"), 2))
		assert.Assert(t, is.Len(p.companions(), 4))
		p.must("logs", "--service", "db", "a-1").says("ready to accept connections")

		db, web := "harness-service-db-"+p.inspect("a-1", "{{.Id}}")[:12], "harness-service-web-"+p.inspect("a-1", "{{.Id}}")[:12]
		const settings = "{{.HostConfig.Memory}} {{.HostConfig.PidsLimit}} {{gt .HostConfig.NanoCPUs 0}}"
		assert.Check(t, is.Equal(p.inspect(db, settings)+", "+p.inspect(web, settings), "1073741824 200 true, 67108864 200 true"))
		assert.Check(t, !strings.Contains(p.docker("inspect", db), "made-up-key"))
		address := p.inspect(db, "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}")
		p.harness("exec", "a-2", "pg_isready", "-t", "1", "-h", address).exits(2)
		reachesOut := p.try("docker", "exec", web, "timeout", "2", "wget", "-qO-", "http://"+mockPublic).code == 0
		assert.Check(t, is.Equal(reachesOut, network == ""))

		// A prune spares the services of a sandbox that is in use, and keeps the files of one that has stopped.
		p.docker("kill", "a-1")
		p.must("sandboxes", "keep", "a-1")
		p.checkAction(p.prune("-f", "--min-age", "0")[db], "stopped")
		assert.Check(t, len(p.companions()) == 2 && len(p.companions("-a")) == 4)
		p.must("sandboxes", "start", "a-1")
		p.must("exec", "a-1", "sh", "-c", psql+`"select note from notes"`).says("from one")
		p.must("sandboxes", "rm", "-f", "--run", "r")
		p.leftNothing()
		p.leftNoVolume()
	}

	p.write("harness.yaml", "sandboxes: {image: 'postgres:test'}")
	const hint = "--security-opt no-new-privileges=false"
	p.harness("run", "--entrypoint", "sudo", "true").exits(1).says("Hint: the image has sudo", hint)
	p.must("run", "-d", "--entrypoint", "true").says(hint)
	p.must("run", "--security-opt", "no-new-privileges=false", "--entrypoint", "sudo", "id", "-un").says("root\n").omits(hint)
	p.write("harness.yaml", "sandboxes: {image: 'postgres:test', no-new-privileges: false}")
	p.must("run", "-d", "--entrypoint", "true").omits(hint)
	p.must("run", "--entrypoint", "sudo", "true")
}

func (p *project) checkAction(item pruneItem, action string) {
	p.t.Helper()
	assert.Check(p.t, is.Equal(item.Action, action), "%s: %s", item.Name, item.Reason)
}

func TestServicesGoWithTheirSandboxAfterACrash(t *testing.T) {
	e, p := alone(t)
	p.write("Dockerfile", "FROM "+base+"\nVOLUME /data\nCMD [\"sleep\", \"3600\"]\n")
	p.withBase("services: {db: {image: agent}}")
	p.harness("run", "true").exits(125).says("the image of the service db", "--build")
	p.must("run", "--build", "true")
	other := e.project().withBase("services: {db: {image: '" + base + "', command: sleep 3600}}")
	other.docker("rm", "-f", other.detached("theirs", idleScript))

	killed := p.background("run", "sh", "-c", politeScript)
	killed.await("working")
	killed.kill()
	p.docker("rm", "-f", p.detached("removed", idleScript))
	swept := p.detached("swept", idleScript)
	p.docker("rm", "-f", "harness-service-db-"+p.inspect(swept, "{{.Id}}")[:12])
	p.must("sandboxes", "stop", swept)
	p.harness("sandboxes", "start", swept).exits(1).says("the service db has been removed")
	p.must("prune", "--dry-run", "--min-age", "0").says("its services go with it: db", "it served a sandbox")
	e.crash()
	p.pruneLeaves()
	p.leftNothing()
	p.leftNoVolume()
	assert.Check(t, is.Len(other.companions("-a"), 1), "another project's service is not this one's to remove")

	watch := p.background("watch")
	watch.await("following the events")
	p.detached("brief", "true")
	until(t, "watch has stopped the service", func() bool { return len(p.companions()) == 0 })
	watch.signal(os.Interrupt)
}

func TestAPrunesLateStopLeavesARestartedServiceRunning(t *testing.T) {
	p := parallel(t).withBase("services: {db: {image: '" + base + "', command: sleep 3600}}")
	name := p.detached("a", idleScript)
	p.must("sandboxes", "keep", name)
	p.docker("kill", name)

	var stops atomic.Int32
	p.withRelay(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/stop") {
			stops.Add(1)
			assert.Check(t, is.Equal(p.harness("sandboxes", "start", name).code, 0))
		}
		return false
	}).must("prune", "-f", "--min-age", "0")
	assert.Check(t, is.Equal(stops.Load(), int32(1)))
	assert.Check(t, p.isRunning(name))
	assert.Check(t, is.Len(p.companions(), 1))
	p.must("sandboxes", "rm", "-f", name)
}

func TestAServiceThatDoesNotStartLeavesNothing(t *testing.T) {
	_, p := alone(t)
	for service, message := range map[string]string{
		`command: [sh, -c, 'echo bad password $PASSWORD; exit 3'], ready: "false"`: "exited with code 3. Its last output was:\n  | bad password ***",
		`command: sleep 3600, ready: "echo not yet; false", ready-timeout: 2s`:     "not ready within 2s (ready-timeout), because its ready command exited with code 1: not yet",
		`command: sleep 3600, user: nobody-at-all`:                                 "unable to find user",
	} {
		p.withBase("services:", "  fine: {image: '"+base+"', command: sleep 3600}", "  db: {image: '"+base+"', env: {PASSWORD: hunter2}, "+service+"}")
		p.harness("run", "--keep", "-v", p.name+"-new:/new", "echo", "the command ran").exits(125).
			says("the service db did not start", message).omits("the command ran", "hunter2")
		p.leftNothing()
		p.leftNoVolume()
	}
	p.withBase("services: {db: {image: '" + base + "', command: sleep 3600, ready: 'false'}}")
	run := p.background("run", "true")
	until(t, "the service runs", func() bool { return len(p.companions()) == 1 })
	run.signal(os.Interrupt).exits(130)
	p.leftNothing()
}
