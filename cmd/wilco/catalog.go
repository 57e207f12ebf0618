package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/extension"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher/backup"
	"github.com/wilco/wilco/dispatcher/wire"
)

func catalogCommand() *cobra.Command {
	var asJSON bool
	var channel string
	cmd := &cobra.Command{
		Use:   "catalog [PATH...]",
		Short: "List the agents, skills, commands and plugins in files or folders, and say why any file is skipped",
		Long:  "Lists what is in the files or folders, at any depth. With no PATH, lists what wilco.yaml and the installed plugins load.\nFor a trusted repository too, use: wilco ask /catalog",
		Args:  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return listConfigured(cmd.Context(), strings.TrimSpace(channel), asJSON)
			} else if channel != "" {
				return errors.New("--channel lists what a channel loads, so it takes no PATH")
			}
			return listPaths(paths, asJSON)
		},
	}
	cmd.Flags().StringVar(&channel, "channel", "", "list what the channel with this `ID` loads, such as slack:C01")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object on each line")
	cmd.AddCommand(&cobra.Command{
		Use:   "export FOLDER",
		Short: "Write the bundled agents into a folder, to edit them",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			err := catalog.Export(args[0])
			if err == nil {
				fmt.Printf("Wrote the bundled agents to %s. To use your edits, add this to wilco.yaml and restart:\ncatalog: [%[1]q]\n", args[0])
			}
			return err
		},
	})
	return cmd
}

// listPaths fails only for a path that is not there, since a skipped file is an answer.
func listPaths(paths []string, asJSON bool) (missing error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			missing = errors.Join(missing, fmt.Errorf("%q was skipped: %w", path, errors.Unwrap(err)))
			continue
		}
		found := catalog.Survey(path)
		set, err := withExtensions(new(catalog.Set).With(found))
		if err != nil {
			return err
		}
		if found.Notes = set.Notes; info.IsDir() {
			found.Notes = append(found.Notes, catalog.NotLoaded(found, path)...)
		}
		if found.Count()+len(found.Configs)+len(found.Notes) == 0 {
			found.Notes = []catalog.Note{{Path: path, Text: "it holds nothing that Wilco reads"}}
		}
		if err := found.Print(os.Stdout, os.Stderr, asJSON); err != nil {
			return err
		}
	}
	return missing
}

func listConfigured(ctx context.Context, channel string, asJSON bool) (err error) {
	if channel != "" {
		if channel, err = config.ChannelKey(channel); err != nil {
			return fmt.Errorf("--channel: %w", err)
		}
	}
	c, err := currentConfig()
	if err != nil {
		return err
	}
	local := c.Settings(wire.ChannelAt(channel)).Catalog
	set := local.AtStart
	if err := withInstaller(ctx, true, func(in library.Installer) (err error) {
		set, err = local.Preview(ctx, in.Registry)
		return err
	}); err != nil && !errors.Is(err, backup.ErrNothing) {
		fmt.Fprintln(os.Stderr, "The installed plugins are not listed:", err)
	}
	if set, err = withExtensions(set); err != nil {
		return err
	}
	return set.Contents().Print(os.Stdout, os.Stderr, asJSON)
}

// withExtensions sets them up, which finds the broken ones. That can reach nothing outside its process.
func withExtensions(set *catalog.Set) (*catalog.Set, error) {
	var pool extension.Pool
	defer pool.Close()
	return pool.Load(context.Background(), set, bot.CommandNames())
}
