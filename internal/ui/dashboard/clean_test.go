package dashboard

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

// junkShell plays the shell of a sandbox that has one old file, /tmp/junk. It tells the scripts apart by a word in each.
type junkShell struct {
	// readOnly makes the removal fail, and hidesProcesses makes it impossible to tell which files are open.
	readOnly, hidesProcesses bool
	removed                  bool
}

func (sh *junkShell) play(command dockertest.Exec) int {
	script, args := command.Cmd[2], command.Cmd[4:]
	switch {
	case strings.Contains(script, "mountinfo"):
		fmt.Fprint(command.Stdout, strings.Join(args, "\x00")+"\x00")
	case strings.Contains(script, "xargs"):
		changed := time.Now().Add(-2 * time.Hour).Unix()
		fmt.Fprintf(command.Stdout, "1 2 2 8 43ff %d %[1]d /./tmp\n", changed)
		if !sh.removed {
			fmt.Fprintf(command.Stdout, "1 3 1 8 81a4 %d %[1]d /./tmp/junk\n", changed)
		}
	case strings.Contains(script, "%u:%g") && !sh.hidesProcesses:
		fmt.Fprintln(command.Stdout, "1 0:0")
	case script == "exec sh":
		input, _ := io.ReadAll(command.Stdin)
		sh.removed = !sh.readOnly && bytes.Contains(input, []byte("/tmp junk"))
	}
	return 0
}

func onCleanScreen(t *testing.T, test func(*screen, *junkShell)) {
	onScreen(t, fourSandboxes, func(s *screen) {
		shell := &junkShell{}
		s.api.OnExec(shell.play)
		test(s.pick("busy").press("3").shows("CAN BE FREED", "Press c to clean busy"), shell)
	})
}

func TestClean(t *testing.T) {
	onCleanScreen(t, func(s *screen, shell *junkShell) {
		s.press("c").shows("Remove these files? [y/N]").press("n")
		assert.Assert(s.t, !shell.removed)
		s.press("c").press("y").shows("Removed 1 file")
		assert.Assert(s.t, shell.removed)
		s.press("c").shows("Nothing to clean").omits("[y/N]")
	})
}

func TestCleanReportsAFileThatStays(t *testing.T) {
	onCleanScreen(t, func(s *screen, shell *junkShell) {
		shell.readOnly = true
		s.press("c").press("y").shows("1 file could not be removed")
	})
}

func TestCleanRemovesNothingIfOpenFilesAreUnknown(t *testing.T) {
	onCleanScreen(t, func(s *screen, shell *junkShell) {
		s.press("c").shows("[y/N]")
		shell.hidesProcesses = true
		s.press("y").shows("processes cannot be listed")
		s.press("c").omits("[y/N]")
		assert.Assert(s.t, !shell.removed)
	})
}

func TestCleanRemovesNothingIfTheRulesChangedDuringTheQuestion(t *testing.T) {
	for _, settings := range []string{"min-age: 7d}", "}\nstorage: {paths: {/tmp: other}}"} {
		onCleanScreen(t, func(s *screen, shell *junkShell) {
			s.press("c").shows("[y/N]").configure("sandboxes: {keep-failed: 24h, " + settings)
			s.press("y").shows("harness.yaml has changed")
			assert.Assert(s.t, !shell.removed)
		})
	}
}

func TestCleanRefuses(t *testing.T) {
	onCleanScreen(t, func(s *screen, _ *junkShell) {
		s.api.Fail("ExecCreate", errors.New("too many processes"))
		s.press("c").shows("too many processes").omits("[y/N]")
		s.pick("done").press("3", "c").shows("is not running").omits("[y/N]")
	})
}
