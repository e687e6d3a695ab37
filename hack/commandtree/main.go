// Command commandtree prints every command and flag of the plugin, one fact on each line and without any help text.
// hack/compat runs it on a release and on the working tree, and checks that no line of the release is missing.
package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/docker-harness/docker-harness/cli-plugins/docker-harness/commands"
)

func main() {
	printCommand("docker", commands.NewRoot(context.Background(), nil))
}

// printCommand prints a command under each of its names, so that a command may be renamed if the old name stays as an
// alias.
func printCommand(parentPath string, cmd *cobra.Command) {
	for _, name := range append([]string{cmd.Name()}, cmd.Aliases...) {
		path := parentPath + " " + name
		fmt.Println(path)
		for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) { printFlag(path, flag) })
		}
		for _, child := range cmd.Commands() {
			printCommand(path, child)
		}
	}
}

func printFlag(commandPath string, flag *pflag.Flag) {
	subject := commandPath + " --" + flag.Name
	fmt.Printf("%s has the type %s\n", subject, flag.Value.Type())
	fmt.Printf("%s has the default %q\n", subject, flag.DefValue)
	if flag.NoOptDefVal == "" {
		fmt.Printf("%s takes the next argument as its value\n", subject)
	} else {
		fmt.Printf("%s without a value means %q\n", subject, flag.NoOptDefVal)
	}
	if flag.Shorthand != "" {
		fmt.Printf("%s has the shorthand -%s\n", subject, flag.Shorthand)
	}
}
