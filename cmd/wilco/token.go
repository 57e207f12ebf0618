package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wilco/wilco/bot/terminal"
)

func tokenCommand() *cobra.Command {
	withServer := func(do func(cmd *cobra.Command, options terminal.Options, args []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			options, err := terminalOptions()
			if err != nil {
				return err
			}
			return do(cmd, options, args)
		}
	}
	cmd := &cobra.Command{Use: "token", Short: "Make, list and revoke tokens for the HTTP API"}
	cmd.AddCommand(&cobra.Command{
		Use: "create NAME", Short: "Make a token and print it, once", Args: cobra.ExactArgs(1),
		RunE: withServer(func(cmd *cobra.Command, options terminal.Options, args []string) error {
			token, err := terminal.CreateToken(cmd.Context(), options, args[0])
			if err == nil {
				_, err = fmt.Println(token.Secret)
			}
			return err
		}),
	}, &cobra.Command{
		Use: "list", Short: "List the tokens", Args: cobra.NoArgs,
		RunE: withServer(func(cmd *cobra.Command, options terminal.Options, _ []string) error {
			return terminal.ListTokens(cmd.Context(), options)
		}),
	}, &cobra.Command{
		Use: "revoke NAME", Short: "End a token, on every replica", Args: cobra.ExactArgs(1),
		RunE: withServer(func(cmd *cobra.Command, options terminal.Options, args []string) error {
			return terminal.RevokeToken(cmd.Context(), options, args[0])
		}),
	})
	return cmd
}
