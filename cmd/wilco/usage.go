package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// addGroup lists commands under a heading in the help.
func addGroup(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading + ":"})
	for _, cmd := range commands {
		cmd.GroupID = heading
	}
	root.AddCommand(commands...)
}

// explainArguments has each command below parent say what it takes, where cobra only counts.
func explainArguments(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.Runnable() { // or a wrong word after it would print the help, and succeed
			cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		if check := cmd.Args; check != nil {
			cmd.Args = func(cmd *cobra.Command, args []string) error {
				if check(cmd, args) != nil || slices.Contains(args, "") {
					return misuse(cmd, args)
				}
				return nil
			}
		}
		explainArguments(cmd)
	}
}

func misuse(cmd *cobra.Command, args []string) error {
	if _, takes, ok := strings.Cut(cmd.Use, " "); ok {
		return fmt.Errorf("this takes %s; see %s --help", takes, cmd.CommandPath())
	} else if !cmd.HasSubCommands() {
		return fmt.Errorf("this takes no arguments; see %s --help", cmd.CommandPath())
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return fmt.Errorf("unknown command %q; %s has %s", args[0], cmd.CommandPath(), strings.Join(names, ", "))
}
