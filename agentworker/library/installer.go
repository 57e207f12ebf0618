package library

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
)

// Installer carries out the wilco plugin commands.
type Installer struct {
	Registry Registry
	Env      []string // for git
	Private  []string // Wilco's own files, which no plugin may take along
	By       string
	Out      io.Writer
}

// Add installs a plugin, and says what it brings.
func (in Installer) Add(ctx context.Context, wish Wish) error {
	installed, err := in.Registry.Plugins(ctx)
	if err != nil {
		return err
	}
	from, name, err := wish.source(installed)
	if err != nil {
		return err
	}
	p, found, err := in.acquire(ctx, from, name)
	if err != nil {
		return err
	} else if p.Source.Entry == "" && name != "" && !strings.EqualFold(name, p.Name) {
		return fmt.Errorf("the plugin there is named %s, not %.70q; add it without a name", p.Name, name)
	}
	return in.install(ctx, "Installed", p, found)
}

// Update fetches a plugin again, from another ref if one is given.
func (in Installer) Update(ctx context.Context, name, ref string) error {
	installed, err := in.Registry.Plugins(ctx)
	if err != nil {
		return err
	}
	i := indexOf(installed, name)
	if i < 0 {
		return notInstalled(name)
	}
	old := installed[i]
	from := old.Source
	if ref = strings.TrimSpace(ref); ref != "" {
		from.Git, from.Ref = true, ref
	}
	p, found, err := in.acquire(ctx, from, old.Name)
	switch {
	case err != nil:
		return fmt.Errorf("%w\n%s stays as it was", err, old.Name)
	case p.Name != old.Name: // under which it would get another's bindings
		return fmt.Errorf("%s now calls itself %s, so it stays as it was; remove it and add it again", old.Name, p.Name)
	case p.Bundle == old.Bundle:
		return in.install(ctx, "No file has changed in", p, found) // which mends a bundle that was lost
	}
	return in.install(ctx, "Updated", p, found)
}

func (in Installer) install(ctx context.Context, verb string, p Package, found catalog.Found) error {
	if found.Count() == 0 {
		lines := []string{"there is no skill, command, agent, workflow, hook, server or extension in that; check the folder, or name one with --path"}
		return errors.New(strings.Join(append(lines, catalog.NoteLines(found.Notes, 20)...), "\n"))
	}
	if err := in.Registry.Install(ctx, p); err != nil {
		return err
	}
	pin := "as its folder is now"
	if p.Commit != "" {
		pin = "pinned to commit " + p.Commit
	}
	_, err := fmt.Fprintf(in.Out, "%s %s, from %s, %s. Every thread has it from its next step.\n%s\n", verb, p.Name, p.Source, pin, Describe(found, nil, All))
	return err
}

// Remove takes a plugin away.
func (in Installer) Remove(ctx context.Context, name string) error {
	if name = strings.TrimSpace(name); checkName(name) != nil {
		return notInstalled(name)
	} else if err := in.Registry.Remove(ctx, name); err != nil {
		return err
	}
	_, err := fmt.Fprintf(in.Out, "Removed %s from every thread, as of its next step.\n", name)
	return err
}

// List prints a table of the plugins.
func (in Installer) List(ctx context.Context) error {
	installed, err := in.Registry.Plugins(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(in.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tCOMMIT\tDIGEST\tINSTALLED\tBY\tSOURCE")
	for _, p := range installed {
		fmt.Fprintf(table, "%s\t%.12s\t%.12s\t%s\t%s\t%s\n", p.Name, cmp.Or(p.Commit, "-"), p.Bundle.Digest, p.At.Format(time.RFC3339), p.By, p.Source)
	}
	return table.Flush()
}
