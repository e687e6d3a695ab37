package commands

import (
	"errors"
	"testing"
)

func TestLimitsOfTheProjectAndOfOneSandbox(t *testing.T) {
	p := newTestProject(t)
	p.addRunning("a")
	p.addRunning("b")
	p.must("limits", "apply").says("The project has no limits")
	p.must("limits", "set", "--pids", "500", "a").prints("a: pids 500")
	p.must("limits", "set", "--default", "--new-only", "--cpus", "1", "--pids", "50").prints("Limits of project shop")
	p.must("limits", "ls").prints("500 (its own)", "above the project's limits", "2 sandboxes without a limit")

	p.must("limits", "apply").prints("a: ", "b: ")
	p.must("limits", "ls", "--format", "{{.Name}} {{.CPUs}} {{.PIDs}}").prints("a 1 500\n", "b 1 50\n")
	p.must("limits", "apply").says("Every sandbox is within").printsOnly()

	p.must("limits", "unset", "--pids", "a")
	p.must("limits", "ls", "--format", "{{.Name}} {{.CPUs}} {{.PIDs}}").prints("a 1 \n", "b 1 50\n")
}

func TestUnsetCannotRemoveALimitInTheFile(t *testing.T) {
	p := newTestProject(t, "limits: {pids: 50}")
	p.must("limits", "unset", "--default").says("the pids limit in harness.yaml:3 still applies")
}

func TestALimitThatTheEngineRefuses(t *testing.T) {
	p := newTestProject(t)
	p.addRunning("a")
	p.api.Fail("ContainerUpdate", errors.New("the cgroup is gone"))
	p.run("limits", "set", "--cpus", "1", "a").exits(exitFailed).says("a: ", "the cgroup is gone").printsOnly()
}
