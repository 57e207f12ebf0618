package main

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/cmd/doctor"
	"github.com/wilco/wilco/cmd/setup"
)

// release is set by make dist.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Println("wilco version", version()) },
	}
}

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Set up Slack or Discord, a model, a repository and the first admin",
		Long: "Asks for each in turn, checks the answer with its service, and saves it in .env or wilco.yaml in this folder.\n" +
			"Nothing in those files is lost. Answers can be piped in, one a line.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return setup.Run(cmd.Context(), os.Stdin, os.Stdout) },
	}
}

func doctorCommand() *cobra.Command {
	var role string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the configuration, tokens, model, servers and sandbox, and name each fix",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return doctor.Run(cmd.Context(), role, os.Stdout) },
	}
	cmd.Flags().StringVar(&role, "role", "all", "check one `SIDE` only: bot or worker")
	return cmd
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of wilco.yaml, for editors",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			text, err := config.Schema()
			if err == nil {
				_, err = os.Stdout.Write(text)
			}
			return err
		},
	}
}
