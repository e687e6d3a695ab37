package e2e

import (
	"slices"
	"strings"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// idle ends at once when it is stopped, which a bare sleep as process 1 does not.
const idle = `trap 'exit 143' TERM; while :; do sleep 3600 & wait; done`

// container is the engine-wide name of one of the test's containers.
func (p *project) container(short string) string { return p.name + "-" + short }

func (p *project) short(name string) string { return strings.TrimPrefix(name, p.name+"-") }

// labels returns docker run flags from "docker harness labels".
func (p *project) labels(flags ...string) []string {
	p.t.Helper()
	var args []string
	for _, label := range p.must(append([]string{"labels"}, flags...)...).lines() {
		args = append(args, "--label", label)
	}
	return args
}

// launch makes a container with plain docker, with the project's label and no network.
func (p *project) launch(verb []string, short, image, script string, flags []string) string {
	p.t.Helper()
	name := p.container(short)
	p.docker(slices.Concat(verb, []string{"--name", name, "--network", "none", "--label", "harness.project=" + p.name}, flags, []string{image, "sh", "-c", script})...)
	return name
}

func (p *project) running(short string, flags ...string) string {
	p.t.Helper()
	return p.working(short, idle, flags...)
}

func (p *project) working(short, script string, flags ...string) string {
	p.t.Helper()
	return p.launch([]string{"run", "-d"}, short, base, script, flags)
}

func (p *project) exited(short, script string, flags ...string) string {
	p.t.Helper()
	name := p.working(short, script, flags...)
	p.docker("wait", name)
	return name
}

func (p *project) created(short, image string, flags ...string) string {
	p.t.Helper()
	return p.launch([]string{"create"}, short, image, idle, flags)
}

// bystander makes a container that is nobody's sandbox.
func (p *project) bystander(short, image string) string {
	p.t.Helper()
	p.docker("create", "--name", p.container(short), image, "true")
	return p.container(short)
}

// deadOwner returns the labels of a sandbox whose owner has died.
func (p *project) deadOwner() []string {
	p.t.Helper()
	owner := p.owner()
	defer owner.kill()
	return p.labels("--owner", owner.pid())
}

func (p *project) inspect(name, template string) string {
	p.t.Helper()
	return p.docker("inspect", "--format", template, name)
}

func (p *project) exists(kind, name string) bool {
	return p.try("docker", kind, "inspect", name).code == 0
}

// hasOnly checks which of the test's containers exist.
func (p *project) hasOnly(shorts ...string) {
	p.t.Helper()
	var found []string
	for _, name := range p.try("docker", "ps", "-a", "--format", "{{.Names}}", "--filter", "name="+p.name).exits(0).lines() {
		found = append(found, p.short(name))
	}
	assert.Check(p.t, is.DeepEqual(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(shorts))))
}

func (p *project) marks() []string {
	p.t.Helper()
	return strings.Fields(p.docker("network", "ls", "-q", "--filter", "label=harness.mark.project="+p.name))
}

func (p *project) awaitLog(name, phrase string) {
	p.t.Helper()
	until(p.t, name+" logs "+phrase, func() bool { return strings.Contains(p.try("docker", "logs", name).stdout, phrase) })
}

type sandboxRow struct {
	ID, Name, Project, Role, Run, Title, State, Verdict, Reason, Image string
	Outdated, OOMKilled                                                bool
	ExitCode                                                           *int
}

// sandboxes lists them by their short names.
func (p *project) sandboxes(flags ...string) map[string]sandboxRow {
	p.t.Helper()
	listed := rows[sandboxRow](p.must(append([]string{"sandboxes", "ls", "--format", "json"}, flags...)...))
	return byKey(listed, func(r sandboxRow) string { return p.short(r.Name) })
}

func (p *project) judged(row sandboxRow, verdict string, reasons ...string) {
	p.t.Helper()
	assert.Check(p.t, is.Equal(row.Verdict, verdict), "%s: %s", row.Name, row.Reason)
	for _, reason := range reasons {
		assert.Check(p.t, is.Contains(row.Reason, reason), row.Name)
	}
}

type item struct {
	Kind, ID, Name, Action, Reason string
	FreedBytes                     *int64
}

// prune returns the items by their short names.
func (p *project) prune(flags ...string) map[string]item {
	p.t.Helper()
	return byKey(rows[item](p.must(append([]string{"prune", "--format", "json"}, flags...)...)), func(i item) string { return p.short(i.Name) })
}

type imageRow struct {
	ID, Name, Repository, Tag, Verdict, Reason string
	SizeBytes                                  int64
}

// images lists them by tag.
func (p *project) images(flags ...string) map[string]imageRow {
	p.t.Helper()
	return byKey(rows[imageRow](p.must(append([]string{"images", "ls", "--format", "json"}, flags...)...)), func(r imageRow) string { return r.Tag })
}

// dockerfile gives the project an image that differs with the argument V.
func (p *project) dockerfile() {
	p.t.Helper()
	p.write("Dockerfile", "FROM "+base+"\nARG V\nENV V=$V\n")
}

// build builds the project's images, and returns the last one's ID.
func (p *project) build(flags ...string) string {
	p.t.Helper()
	ids := p.must(append([]string{"images", "build", "-q"}, flags...)...).lines()
	return ids[len(ids)-1]
}

func (p *project) agent(tag string) string { return p.name + "-agent:" + tag }

type check struct{ Name, Status, Detail, Fix string }

// doctor also holds every check to the rule that trouble comes with a fix.
func (p *project) doctor(flags ...string) map[string]check {
	p.t.Helper()
	r := p.harness(append([]string{"doctor", "--format", "json"}, flags...)...)
	checks := rows[check](r)
	code := 0
	for _, c := range checks {
		assert.Check(p.t, c.Detail != "", c.Name)
		assert.Check(p.t, c.Fix != "" || c.Status != "warn" && c.Status != "fail", "%s has no fix", c.Name)
		if c.Status == "fail" {
			code = 1
		}
	}
	r.exits(code)
	return byKey(checks, func(c check) string { return c.Name })
}

func (p *project) found(c check, status string, phrases ...string) {
	p.t.Helper()
	assert.Check(p.t, is.Equal(c.Status, status), "%s: %s", c.Name, c.Detail)
	for _, phrase := range phrases {
		assert.Check(p.t, is.Contains(c.Detail+"\n"+c.Fix, phrase), c.Name)
	}
}

// modern is false of Engine 20.10.
func (p *project) modern() bool {
	p.t.Helper()
	return p.docker("version", "--format", "{{.Server.APIVersion}}") > "1.41"
}

func (p *project) containerdStore() bool {
	p.t.Helper()
	return strings.Contains(p.docker("info", "--format", "{{.DriverStatus}}"), "io.containerd.snapshotter")
}
