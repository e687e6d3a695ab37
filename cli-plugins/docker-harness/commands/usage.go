package commands

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// addByTask adds commands that the help lists under one heading.
func addByTask(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, cmd := range commands {
		cmd.GroupID = heading
	}
	root.AddCommand(commands...)
}

// printUsage leaves every command but the plugin's own root to Docker's template, which knows no groups.
func printUsage(cmd *cobra.Command) error {
	if len(cmd.Groups()) == 0 {
		return new(cobra.Command).UsageFunc()(cmd)
	}
	var usage strings.Builder
	fmt.Fprintf(&usage, "Usage:  %s [OPTIONS] COMMAND\n\n%s\n\nExamples:\n%s\n", cmd.CommandPath(), cmd.Short, cmd.Example)
	for _, group := range cmd.Groups() {
		fmt.Fprintf(&usage, "\n%s:\n", group.Title)
		for _, child := range cmd.Commands() {
			if child.GroupID == group.ID {
				fmt.Fprintf(&usage, "  %-11s %s\n", child.Name(), child.Short)
			}
		}
	}
	fmt.Fprintf(&usage, "\nOptions:\n%s\nRun '%s COMMAND --help' for more information on a command.\n",
		cmd.LocalFlags().FlagUsagesWrapped(100), cmd.CommandPath())
	_, err := fmt.Fprint(cmd.OutOrStderr(), usage.String())
	return err
}
