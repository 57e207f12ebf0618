package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/wilco/wilco/bot/terminal"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/gate"
)

func askCommand() *cobra.Command {
	var thread, agent, mode string
	cmd := &cobra.Command{
		Use:     "ask TEXT",
		Short:   "Run a turn on the running server; approvals are prompts",
		Example: "  wilco ask why does the build fail\n  wilco ask /run ls -la",
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := terminalOptions()
			if err != nil {
				return err
			}
			if options.Text, options.Thread = strings.Join(args, " "), thread; strings.TrimSpace(options.Text) == "" {
				return errors.New(`say what to ask, as in: wilco ask "why does the build fail?"`)
			}
			if cmd.Flags().Changed("agent") {
				if word := strings.ToLower(strings.TrimSpace(agent)); word == "" || word == "list" || word == "cycle" {
					return errors.New("--agent takes an agent's name, or off; see them with: wilco ask /agent list")
				}
				options.First = append(options.First, "/agent "+agent)
			}
			if cmd.Flags().Changed("approval-mode") {
				parsed, err := gate.ParseMode(mode)
				if err != nil {
					return fmt.Errorf("--approval-mode: %w", err)
				}
				options.First = append(options.First, "/mode "+string(parsed))
			}
			return terminal.Ask(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVar(&thread, "thread", "", "continue the thread with this `ID`")
	cmd.Flags().StringVar(&agent, "agent", "", "first switch the thread to the agent with this `NAME`, or off")
	cmd.Flags().StringVar(&mode, "approval-mode", "", "first set the thread's `MODE`: plan, manual, code-only or auto")
	cmd.Flags().SetInterspersed(false) // so that the text can hold a command's own flags
	return cmd
}

func linkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "link",
		Short: "Print a new sign-in link for the web chat",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := terminalOptions()
			if err != nil {
				return err
			}
			link, err := terminal.SignInLink(cmd.Context(), options)
			if err == nil {
				fmt.Println(link)
			}
			return err
		},
	}
}

func terminalOptions() (terminal.Options, error) {
	env, err := config.LoadEnv()
	if err != nil {
		return terminal.Options{}, err
	}
	if config.Getenv("WILCO_TOKEN") == "" { // this machine's own must not go to another
		const remedy = "; make one with `wilco token create NAME` where that server runs"
		if config.Getenv("WILCO_URL") != "" {
			return terminal.Options{}, errors.New("WILCO_URL needs WILCO_TOKEN too" + remedy)
		} else if !env.ListensHere() {
			return terminal.Options{}, fmt.Errorf("WILCO_LISTEN is %q, which is not on this machine; for another's server, set WILCO_URL and WILCO_TOKEN instead%s", env.Listen, remedy)
		}
	}
	return terminal.Options{
		URL: cmp.Or(config.Getenv("WILCO_URL"), env.LocalURL()), Token: config.Getenv("WILCO_TOKEN"), TokenFile: tokenFile(env),
		In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Interactive: isatty.IsTerminal(os.Stdout.Fd()),
	}, nil
}

func tokenFile(env config.Env) string { return filepath.Join(env.DataDir, "token") }
