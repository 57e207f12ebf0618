package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/wilco/wilco/gate"
)

// addCompletions offers the values of flags, and file names only where a command takes them.
func addCompletions(cmd *cobra.Command) {
	for flag, values := range map[string][]string{
		"role": {"all", "bot", "worker"}, "mode": gate.ModeNames(), "approval-mode": gate.ModeNames(),
		"verdict": {"allow", "ask", "deny"}, "format": {"table", "jsonl", "csv"},
		"kind": {"decision", "vote", "refused-press", "settlement", "intent", "result", "policy", "refused-alert"},
	} {
		if cmd.Flags().Lookup(flag) != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // it exists
		}
	}
	if cmd.Flags().Lookup("agent") != nil {
		_ = cmd.RegisterFlagCompletionFunc("agent", completeAgents)
	}
	takesPath := false
	for _, word := range []string{"FILE", "PATH", "FOLDER", "SOURCE"} {
		takesPath = takesPath || strings.Contains(cmd.Use, word)
	}
	if !takesPath && cmd.HasParent() {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func completeAgents(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	names := []string{"off"}
	if c, err := currentConfig(); err == nil {
		for _, agent := range c.EverySettings()[0].Catalog.AtStart.All() {
			names = append(names, agent.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
