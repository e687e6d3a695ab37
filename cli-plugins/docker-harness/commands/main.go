// Package commands is the command line: each command has a file that parses its arguments,
// calls the client and prints the result.
package commands

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/docker/cli/cli-plugins/metadata"
	"github.com/docker/cli/cli-plugins/plugin"
	"github.com/docker/cli/cli/command"
	cliflags "github.com/docker/cli/cli/flags"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/version"
)

const pluginName = "harness"

// Main runs the plugin, under docker or by itself, and returns its exit code.
func Main() int {
	delayFirstCollection()
	ctx := untilSignal()

	if plugin.RunningStandalone() {
		os.Args = append(os.Args[:1:1], asPluginArgs(os.Args[1:])...)
	}
	dockerCLI, err := command.NewDockerCli(command.WithBaseContext(ctx))
	if err == nil {
		err = plugin.RunPlugin(dockerCLI, NewRoot(ctx, dockerCLI), metadata.Metadata{
			SchemaVersion: "0.1.0",
			Vendor:        "The docker harness authors",
			Version:       version.Current().Version,
		})
	}
	code, message := exitCodeAndMessage(err)
	if message != "" {
		fmt.Fprintln(os.Stderr, text.EscapeLines(message))
	}
	return code
}

// delayFirstCollection lets the heap reach 24 MiB, in place of 4, before garbage is first collected. Most commands end sooner.
func delayFirstCollection() {
	usual := debug.SetGCPercent(600)
	runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

// asPluginArgs turns the arguments of a direct run into those that docker would pass:
// its own options, then the plugin's name, then the rest.
func asPluginArgs(args []string) []string {
	count := countDockerOptions(args)
	if count < len(args) && args[count] == pluginName {
		return args
	}
	return slices.Insert(slices.Clone(args), count, pluginName)
}

// countDockerOptions counts the leading arguments that are docker's own.
func countDockerOptions(args []string) int {
	dockerFlags := pflag.NewFlagSet("docker", pflag.ContinueOnError)
	dockerFlags.SetOutput(io.Discard)
	cliflags.NewClientOptions().InstallFlags(dockerFlags)
	count := 0
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		count++
	}
	for count < len(args) {
		name, _, hasValue := strings.Cut(args[count], "=")
		var flag *pflag.Flag
		if long, ok := strings.CutPrefix(name, "--"); ok {
			flag = dockerFlags.Lookup(long)
		} else if len(name) == 2 && name[0] == '-' {
			flag = dockerFlags.ShorthandLookup(name[1:])
		}
		if flag == nil {
			break
		}
		count++
		if !hasValue && flag.NoOptDefVal == "" {
			count = min(count+1, len(args))
		}
	}
	return count
}
