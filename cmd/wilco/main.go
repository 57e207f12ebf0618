// Command wilco is one coding and operations agent that a team shares in chat.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wilco/wilco/agentworker/sandbox"
)

func main() {
	sandbox.Main()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	root := &cobra.Command{
		Use:           "wilco",
		Short:         "One coding and operations agent that a team shares in chat",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cobra.EnableCommandSorting = false
	addGroup(root, "To start", initCommand(), doctorCommand(), serveCommand())
	addGroup(root, "With a running server", askCommand(), linkCommand(), tokenCommand())
	addGroup(root, "To configure", gateCommand(), catalogCommand(), pluginCommand(), schemaCommand())
	addGroup(root, "To operate", auditCommand(), backupCommand(), restoreCommand())
	root.AddCommand(versionCommand())
	root.InitDefaultCompletionCmd()
	explainArguments(root)
	addCompletions(root)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "wilco:", err)
		os.Exit(1)
	}
}
