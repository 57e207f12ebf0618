package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/backup"
)

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Write threads, workspaces and the audit trail to one file, or with - to standard output",
		Example: "  wilco backup wilco-$(date +%F).backup",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "-" && isatty.IsTerminal(os.Stdout.Fd()) {
				return errors.New("standard output is a terminal; pipe it to a program, or name a file")
			}
			return withInstall(cmd.Context(), true, func(s *server) (err error) {
				install := s.install()
				var summary backup.Summary
				if args[0] == "-" {
					summary, err = install.Write(cmd.Context(), os.Stdout)
				} else {
					summary, err = install.WriteFile(cmd.Context(), args[0])
				}
				if err == nil {
					fmt.Fprintf(os.Stderr, "Backed up %s.\nChecksum: %s\n", summary, summary.Checksum)
				}
				if err == nil && summary.Lost > 0 {
					return fmt.Errorf("the backup was written, but lacks %d parts of workspaces that NATS does not have; check that NATS_URL is as it is for wilco serve", summary.Lost)
				}
				return err
			})
		},
	}
}

func restoreCommand() *cobra.Command {
	var checkOnly bool
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Fill an empty installation from a backup, whatever backend it came from",
		Example: "  REDIS_URL=redis://db NATS_URL=nats://bus wilco restore wilco.backup",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			archive, err := backup.Check(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			fmt.Printf("The backup of %s is whole: %s.\nChecksum: %s\n", archive.Made.UTC().Format("2006-01-02 15:04 UTC"), archive.Summary, archive.Checksum)
			if checkOnly {
				return nil
			}
			return withInstall(cmd.Context(), false, func(s *server) error {
				install, err := s.target(archive)
				if err == nil {
					err = install.Restore(cmd.Context(), archive)
				}
				if err != nil {
					return err
				}
				fmt.Println("Restored. Start wilco serve with the same wilco.yaml and .env, and never beside the installation that this came from.")
				return s.sayWhatIsForgotten(cmd.Context())
			})
		},
	}
	cmd.Flags().BoolVar(&checkOnly, "check", false, "only check that the file is whole, and say what it holds")
	return cmd
}

func (s *server) sayWhatIsForgotten(ctx context.Context) error {
	fmt.Println("Whatever was done after the backup is forgotten. Repeat any pause, tighter mode, untrust, or removal of a schedule or a plugin.\n" +
		"Grants are void, and no thread keeps a mode that is looser than the configured one.")
	pause, err := dispatcher.ReadPause(ctx, s.store)
	if pause.On {
		fmt.Println("Wilco will start paused, as it was then. An admin ends that with /wilco resume.")
	} else if err == nil {
		fmt.Println("Wilco will start unpaused, as it was then. If it was paused since, have an admin type /wilco pause first.")
	}
	return err
}

func (s *server) install() backup.Install {
	return backup.Install{Store: s.store, Bus: s.bus, Workspaces: filepath.Join(s.env.DataDir, "workspaces"), Shared: isFleet(), Needs: workspace.Needs}
}

// target needs the configuration only to move folders into a fleet, since no
// checkpoint may take a copy of a secret.
func (s *server) target(archive backup.Archive) (backup.Install, error) {
	install := s.install()
	if !install.Shared || archive.Workspaces == 0 {
		return install, nil
	}
	settings, err := config.Load(s.env)
	if err != nil {
		return install, err
	}
	secrets, _, err := settings.Secrets()
	install.Share = func(ctx context.Context) error { return s.newWorkspaces("", nil, secrets).ShareAll(ctx, s.log) }
	return install, err
}
