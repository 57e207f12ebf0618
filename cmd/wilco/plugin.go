package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/backup"
)

func pluginCommand() *cobra.Command {
	var ref, folder string
	with := func(do func(context.Context, library.Installer, []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			return withInstaller(cmd.Context(), false, func(in library.Installer) error { return do(cmd.Context(), in, args) })
		}
	}
	add := &cobra.Command{
		Use: "add SOURCE [NAME]", Short: "Install a plugin from a folder, a git URL or a marketplace", Args: cobra.RangeArgs(1, 2),
		Example: "  wilco plugin add ./our-plugin\n  wilco plugin add https://example.com/team/tools.git --ref v2 --path plugins/deploy\n" +
			"  wilco plugin add deploy@https://example.com/team/marketplace.git",
		RunE: with(func(ctx context.Context, in library.Installer, args []string) error {
			return in.Add(ctx, library.Wish{Source: args[0], Name: append(args, "")[1], Ref: ref, Path: folder})
		}),
	}
	add.Flags().StringVar(&ref, "ref", "", "take this branch, tag or commit `REF` of the source")
	add.Flags().StringVar(&folder, "path", "", "take this `FOLDER` within the source")
	update := &cobra.Command{
		Use: "update NAME", Short: "Install a plugin again, as its source has it now", Args: cobra.ExactArgs(1),
		RunE: with(func(ctx context.Context, in library.Installer, args []string) error {
			return in.Update(ctx, args[0], ref)
		}),
	}
	update.Flags().StringVar(&ref, "ref", "", "follow this branch, tag or commit `REF` from now on")
	cmd := &cobra.Command{Use: "plugin", Short: "Install, list, update and remove plugins, for every worker"}
	cmd.AddCommand(add, update, &cobra.Command{
		Use: "list", Short: "List the installed plugins", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := withInstaller(cmd.Context(), true, func(in library.Installer) error { return in.List(cmd.Context()) })
			if errors.Is(err, backup.ErrNothing) {
				_, err = fmt.Fprintln(os.Stderr, "There are no plugins: Wilco has no data here yet. For another installation, set WILCO_DATA_DIR, REDIS_URL and NATS_URL as they are for wilco serve.")
			}
			return err
		},
	}, &cobra.Command{
		Use: "remove NAME", Short: "Remove a plugin", Args: cobra.ExactArgs(1),
		RunE: with(func(ctx context.Context, in library.Installer, args []string) error { return in.Remove(ctx, args[0]) }),
	})
	return cmd
}

func (s *server) library() library.Library {
	return library.Library{Store: s.store, Bus: s.bus, Dir: filepath.Join(s.env.DataDir, "library")}
}

// withInstaller opens what wilco serve would, or else calls the server that has it open.
// With onlyReads set it makes no data folder, and fails with backup.ErrNothing instead.
func withInstaller(ctx context.Context, onlyReads bool, use func(library.Installer) error) error {
	env, err := config.LoadEnv()
	if err != nil {
		return err
	}
	in := library.Installer{Env: os.Environ(), Private: []string{env.DataDir, env.ConfigPath}, By: account(), Out: os.Stdout}
	if config.Getenv("WILCO_URL") == "" {
		err := withInstall(ctx, onlyReads, func(s *server) error {
			restore, err := dispatcher.ReadRestore(ctx, s.store)
			if err = cmp.Or(err, restore.Unfinished()); err != nil {
				return err
			}
			if in.Registry = s.library(); !isFleet() && !onlyReads {
				fmt.Fprintf(os.Stderr, "No server is running on %s, so this works on its files.\n", env.DataDir)
			}
			return use(in)
		})
		if !errors.As(err, new(inUseError)) {
			return err
		}
	}
	options, err := terminalOptions()
	if err != nil {
		return err
	}
	in.Registry = library.Remote(options.Call)
	return use(in)
}

// account names whoever runs this, as far as the machine knows.
func account() string {
	name := strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}
