package commands

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		assert.Check(t, is.Contains(cmd.Example, "docker harness "), cmd.CommandPath())
		assert.Check(t, is.Contains(cmd.Example, " "+cmd.Name()), cmd.CommandPath())
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(NewRoot(t.Context(), nil))
}

func TestAsPluginArgs(t *testing.T) {
	for typed, want := range map[string]string{
		"":                          "harness",
		"prune -f":                  "harness prune -f",
		"harness prune":             "harness prune",
		"-C dir prune":              "harness -C dir prune",
		"--context=a -D -H x prune": "--context=a -D -H x harness prune",
		"__complete sandboxes r":    "__complete harness sandboxes r",
	} {
		assert.Check(t, is.Equal(strings.Join(asPluginArgs(strings.Fields(typed)), " "), want))
	}
}
