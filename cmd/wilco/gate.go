package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/gate/cases"
	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/storage"
)

var checkFlag = lazyre.New(`^--(mode|channel)(=|$)`)

func gateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gate",
		Short: "Try out permissions without running anything",
	}
	cmd.AddCommand(gateCheckCommand(), gateReplayCommand())
	return cmd
}

func gateCheckCommand() *cobra.Command {
	var mode, channel string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check [flags] COMMAND",
		Short:   "Explain what the gate decides, with this folder as the workspace",
		Example: "  wilco gate check --mode auto 'kubectl delete pod api'\n  wilco gate check --json < cases.jsonl",
		RunE: func(_ *cobra.Command, args []string) error {
			checker, err := newChecker(mode, strings.TrimSpace(channel))
			switch command := strings.Join(args, " "); {
			case err != nil:
				return err
			case asJSON && len(args) > 0:
				return errors.New("--json reads cases on standard input, as in: wilco gate check --json < cases.jsonl")
			case asJSON:
				return checker.Check(os.Stdin, os.Stdout)
			case strings.TrimSpace(command) == "":
				return errors.New("say what to check, as in: wilco gate check 'git push origin main'")
			case slices.ContainsFunc(args, checkFlag.MatchString):
				return errors.New("put --mode and --channel before the command; if they are the command's own, quote all of it")
			default:
				setup, err := checker.Configured()
				if err == nil {
					_, err = fmt.Print(setup.Explain(command, checker.Workspace))
				}
				return err
			}
		},
	}
	cmd.Flags().StringVar(&mode, "mode", "", "decide in this `MODE` instead of the configured one")
	cmd.Flags().StringVar(&channel, "channel", "", "use the settings of the channel with this `ID`, such as slack:C01")
	cmd.Flags().BoolVar(&asJSON, "json", false, "read one case a line on standard input, and print one answer a line")
	cmd.Flags().SetInterspersed(false) // so that the command can have its own flags
	return cmd
}

func newChecker(mode, channel string) (checker cases.Checker, err error) {
	if mode != "" {
		if checker.Mode, err = gate.ParseMode(mode); err != nil {
			return checker, err
		}
	}
	if channel != "" {
		if channel, err = config.ChannelKey(channel); err != nil {
			return checker, fmt.Errorf("--channel: %w", err)
		}
	}
	checker.Configured = sync.OnceValues(func() (cases.Setup, error) {
		configured, err := currentConfig()
		if err != nil {
			return cases.Setup{}, err
		}
		setup := setups(configured)(channel)
		if checker.Mode != "" {
			setup.Mode = checker.Mode
		}
		return setup.WithProjectRules(os.DirFS("."), os.Stderr)
	})
	root, err := os.Getwd()
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	checker.Workspace = gate.Workspace{Root: root, FS: os.DirFS(root)}
	return checker, err
}

func gateReplayCommand() *cobra.Command {
	var filter audit.Filter
	cmd := &cobra.Command{
		Use:     "replay FILE",
		Short:   "List the past calls that a proposed configuration would decide differently",
		Example: "  wilco gate replay --since 30d proposed.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := os.Stat(args[0]); err != nil { // Load would take it for an empty configuration
				return fmt.Errorf("%w; name the file that holds the proposed configuration", err)
			}
			current, err := currentConfig()
			if err != nil {
				return err
			}
			proposed, err := config.Load(config.Env{ConfigPath: args[0]})
			if err != nil {
				return err
			}
			return withTrail(cmd.Context(), func(store storage.ChainReader) error {
				return audit.Replay(cmd.Context(), store, filter, setups(current), setups(proposed), os.Stdout)
			})
		},
	}
	addFilterFlags(cmd, &filter)
	return cmd
}

func currentConfig() (*config.Config, error) {
	env, err := config.LoadEnv()
	if err != nil {
		return nil, err
	}
	return config.Load(env)
}

func setups(c *config.Config) func(channel string) cases.Setup {
	return func(channel string) cases.Setup {
		settings := c.Settings(wire.ChannelAt(channel))
		return cases.Setup{Mode: settings.Mode, Policy: settings.Policy, People: c.People}
	}
}
