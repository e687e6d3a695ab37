package sandbox_test

import (
	"fmt"
	"time"

	"github.com/docker-harness/docker-harness/sandbox"
)

func ExampleJudge() {
	now := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	failed := sandbox.Sandbox{
		Labels: map[string]string{sandbox.LabelProject: "shop"},
		State:  sandbox.StateExited, ExitCode: 1,
		Created: now.Add(-5 * time.Hour), Started: now.Add(-5 * time.Hour), Finished: now.Add(-3 * time.Hour),
	}

	fmt.Println(sandbox.Judge(failed, sandbox.Rules{Project: "shop", MinAge: time.Hour}, now))
	fmt.Println(sandbox.Judge(failed, sandbox.Rules{Project: "shop", KeepFailed: 24 * time.Hour}, now))
	// Output:
	// {left-over exited (1) 3h ago}
	// {kept failed with exit code 1, 3h ago; keep-failed is 24h}
}
