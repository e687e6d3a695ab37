// Package sandboxgen generates sandboxes and rules for property tests. It sets every field.
package sandboxgen

import (
	"cmp"
	"errors"
	"time"

	"pgregory.net/rapid"

	"github.com/docker-harness/docker-harness/sandbox"
)

// Now is the time that the generated times are relative to.
var Now = time.Date(2026, 1, 10, 0, 0, 0, 0, time.UTC)

func oneOf[T any](t *rapid.T, name string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, name)
}

// seldom is for facts that settle the verdict by themselves, and would otherwise hide all the others.
func seldom[T any](t *rapid.T, name string, value T) (zero T) {
	if rapid.IntRange(0, 15).Draw(t, name) == 9 {
		return value
	}
	return zero
}

// past chooses among times on both sides of the periods in Rules.
func past(t *rapid.T, name string) time.Time {
	return Now.Add(-time.Duration(oneOf(t, name, 3000, 600, 61, 59, 5, 0)) * time.Minute)
}

func pastOrNever(t *rapid.T, name string) time.Time {
	if oneOf(t, name+" at all", false, false, true) {
		return past(t, name)
	}
	return time.Time{}
}

// Sandbox generates a sandbox, which is usually one of the project in Rules.
func Sandbox(t *rapid.T) sandbox.Sandbox {
	flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
	return sandbox.Sandbox{
		ID: "4f2a", Name: "coder-1", Image: "shop-agent:1", ImageID: "sha256:9c1d",
		Labels: map[string]string{
			sandbox.LabelProject: cmp.Or(seldom(t, "project", "blog"), "shop"),
			sandbox.LabelRole:    oneOf(t, "role", "", "coder", "architect"),
		},
		Manager:    seldom(t, "manager", sandbox.OpenShell),
		Outdated:   flag("outdated"),
		Node:       rapid.SampledFrom([]string{"", "node1"}).Draw(t, "node"),
		IsolatedBy: rapid.SampledFrom([]string{"", "runsc"}).Draw(t, "runtime"),

		State: oneOf(t, "state", sandbox.StateExited, sandbox.StateRunning, sandbox.StateCreated, sandbox.StatePaused,
			sandbox.StateRestarting, sandbox.StateRemoving, sandbox.StateDead),
		Created: past(t, "created"), Started: oneOf(t, "started", past(t, "start"), time.Time{}),
		Finished: oneOf(t, "finished", past(t, "end"), time.Time{}),
		ExitCode: oneOf(t, "exit code", 0, 1), OOMKilled: flag("memory kill"),
		Timeout: seldom(t, "timeout", time.Hour), TimedOut: seldom(t, "timed out", true), SetupFailed: seldom(t, "setup failed", true),
		OverDiskLimit: seldom(t, "over its disk limit", true),
		Restarted:     flag("restarted"), AutoRemove: flag("--rm"),
		StopTimeout: oneOf(t, "stop timeout", 10*time.Second, 0, time.Hour),

		Limits:       seldom(t, "limits", sandbox.Limits{NanoCPUs: 1e9, MemoryBytes: 1 << 30, PIDs: 100, DiskBytes: 1 << 30}),
		Mounts:       seldom(t, "mounts", []sandbox.Mount{{Type: sandbox.MountVolume, Source: "work", Destination: "/work"}}),
		EnvNames:     seldom(t, "variables", []string{"API_KEY"}),
		HasAllowlist: flag("allowlist"),
		Ports:        seldom(t, "ports", sandbox.Ports{{Port: 3000}}),
		Services:     seldom(t, "services", []string{"db"}),

		Owner: sandbox.Owner{
			State: oneOf(t, "owner", sandbox.OwnerDead, sandbox.OwnerNone, sandbox.OwnerAlive, sandbox.OwnerUnknown),
			PID:   4121, Reason: "owner (pid 4121)",
		},
		Lease: oneOf(t, "lease", sandbox.Lease{}, sandbox.Lease{}, sandbox.Lease{TTL: "1h", Ends: past(t, "lease end")},
			sandbox.Lease{TTL: "7d", Ends: Now.Add(time.Hour)}, sandbox.Lease{TTL: "soon", Err: errors.New("not a duration")}),
		Keep: oneOf(t, "keep", nil, nil, nil, &sandbox.Keep{
			Reason: "bisecting", IfFailed: flag("if failed"),
			Until: oneOf(t, "until", time.Time{}, Now, Now.Add(time.Hour)),
		}),
		Renewed: pastOrNever(t, "renewed"), Released: pastOrNever(t, "released"), StopRequested: pastOrNever(t, "stop"),

		CutShort: pastOrNever(t, "cut short"), LastOutput: pastOrNever(t, "output"),

		Execs: seldom(t, "execs", 1), Starting: seldom(t, "starting", true), ShellOpen: seldom(t, "shell", true),
		Claimed: seldom(t, "claimed", true), Quiet: flag("quiet"),

		WorkAtRisk:  seldom(t, "work at risk", "its work cannot be saved"),
		UnknownMark: seldom(t, "unknown mark", true), ImageGone: seldom(t, "image gone", true),
		Unreadable: seldom(t, "unreadable", errors.New("no answer")),
	}
}

// Rules generates the rules of project "shop".
func Rules(t *rapid.T) sandbox.Rules {
	return sandbox.Rules{
		Project: "shop", Protect: []string{"architect"}, IgnoreKept: oneOf(t, "ignore kept", false, false, true),
		MinAge: oneOf(t, "min-age", 0, time.Hour), KeepFailed: oneOf(t, "keep-failed", 0, 24*time.Hour),
		Idle:        oneOf(t, "idle", nil, nil, new(30*time.Minute)),
		Unreadable:  seldom(t, "unreadable rules", errors.New("another release wrote them")),
		Unsaved:     oneOf(t, "unsaved", "", sandbox.SaveUnsaved, sandbox.KeepUnsaved, sandbox.DiscardUnsaved),
		NameTakenBy: seldom(t, "name taken", "/src/another"),
	}
}
