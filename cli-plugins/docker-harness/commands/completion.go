package commands

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/sandbox"
)

// completionTimeout keeps a lost engine from freezing the shell.
const completionTimeout = 2 * time.Second

func (a *app) completeSandboxes(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, args, func(s sandbox.Sandbox) string { return s.Name })
}

func (a *app) completeRuns(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd, nil, sandbox.Sandbox.Run)
}

func (a *app) completeFrom(cmd *cobra.Command, given []string, word func(sandbox.Sandbox) string) ([]string, cobra.ShellCompDirective) {
	cfg, api, err := a.open()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	survey, _ := sandbox.Read(engine.WithTimeout(cmd.Context(), completionTimeout), api, sandbox.Query{Project: cfg.Project})
	var words []string
	for _, s := range survey.Sandboxes {
		words = append(words, text.Line(word(s)))
	}
	return offer(words, given)
}

func (a *app) completeImages(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	cfg, err := a.config()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return offer(cfg.ImageProject().Names(), args)
}

func offer(words, given []string) ([]string, cobra.ShellCompDirective) {
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" || slices.Contains(given, word) })
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}
