package library

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/internal/folder"
)

// fetchPatience bounds all of one plugin's fetches.
const fetchPatience = 10 * time.Minute

// tree is files on this machine: a commit's, or else someone's own folder.
type tree struct {
	workspace.Exported
	path string // the folder within Dir that is meant; "" for the top
}

// acquire fetches a plugin and reads it as a worker will. Name picks one from a
// marketplace, or else names one that has no manifest.
func (in Installer) acquire(ctx context.Context, from Source, name string) (p Package, found catalog.Found, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	scratch, err := os.MkdirTemp("", "wilco-plugin-")
	if err != nil {
		return p, found, err
	}
	defer func() { _ = folder.Remove(scratch) }()
	t := tree{workspace.Exported{URL: from.Location, Dir: from.Location}, from.Path}
	if from.Git {
		if t.Exported, err = in.export(ctx, workspace.Export{URL: from.Location, Revision: from.Ref}, scratch); err != nil {
			return p, found, err
		}
	}
	from.Location = t.URL
	entry, err := t.pick(&from, name)
	if err != nil {
		return p, found, err
	} else if entry != nil {
		if t, err = in.follow(ctx, t, entry, scratch); err != nil {
			return p, found, fmt.Errorf("the marketplace's plugin %.70q cannot be installed: %w", entry.Name, err)
		}
	}
	if p.Files, err = t.pack(entry, in.Private); err != nil {
		return p, found, fmt.Errorf("the plugin cannot be installed: %w", err)
	}
	dir := filepath.Join(scratch, "unpacked")
	if err := p.Files.unpack(dir); err != nil {
		return p, found, err
	}
	label := cmp.Or(name, from.Entry, strings.TrimSuffix(path.Base(strings.ReplaceAll(path.Join(from.Location, from.Path), ":", "/")), ".git"))
	if found, err = readPlugin(dir, label); err != nil {
		return p, found, fmt.Errorf("the plugin cannot be installed: %w", err)
	}
	p.Plugin = Plugin{Name: found.Plugins[0].Name, Source: from, Commit: t.Commit, Bundle: p.Files.Ref(), By: in.By}
	if p.Name != label {
		found, err = readPlugin(dir, p.Name)
	}
	return p, found, cmp.Or(err, checkName(p.Name))
}

func (in Installer) export(ctx context.Context, e workspace.Export, scratch string) (workspace.Exported, error) {
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return workspace.Exported{}, err
	}
	e.Env = in.Env
	return e.Into(ctx, dir)
}

// pick gives nil if the tree is itself the plugin, and otherwise notes the entry in from.
func (t tree) pick(from *Source, name string) (*catalog.MarketplaceEntry, error) {
	dir, err := t.resolve(".")
	if err != nil {
		return nil, err
	}
	market, err := catalog.ReadMarketplace(filepath.Join(t.Dir, dir))
	if errors.Is(err, fs.ErrNotExist) && from.Entry == "" {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("the marketplace cannot be read: %w", err)
	}
	wanted := cmp.Or(from.Entry, name)
	entry := market.Entry(wanted)
	if _, noManifest := t.resolve(".claude-plugin/plugin.json"); entry == nil && from.Entry == "" && noManifest == nil {
		i := slices.IndexFunc(market.Plugins, func(e *catalog.MarketplaceEntry) bool { return e.Source.Kind == "path" && e.Source.Path == "." })
		if i < 0 || name != "" {
			return nil, nil
		}
		entry = market.Plugins[i]
	} else if wanted == "" && len(market.Plugins) == 1 {
		entry = market.Plugins[0]
	}
	if entry == nil {
		var names []string
		for _, e := range market.Plugins {
			names = append(names, e.Name)
		}
		if wanted == "" {
			return nil, fmt.Errorf("that is a marketplace; after it, name one of its plugins: %.4000q", strings.Join(names, ", "))
		}
		return nil, fmt.Errorf("the marketplace has no plugin named %.70q; it has %.4000q", wanted, strings.Join(names, ", "))
	}
	if from.Entry, from.Marketplace = entry.Name, market.Name; checkName(market.Name) != nil {
		from.Marketplace = ""
	}
	return entry, checkName(entry.Name)
}

// follow goes from a marketplace to where its entry's files are.
func (in Installer) follow(ctx context.Context, market tree, entry *catalog.MarketplaceEntry, scratch string) (t tree, err error) {
	switch {
	case entry.Problem != "":
		return t, errors.New(entry.Problem)
	case entry.Source.Kind == "path":
		return tree{market.Exported, path.Join(market.path, entry.Source.Path)}, nil
	}
	export, err := remote(entry.Source)
	if err == nil {
		t.Exported, err = in.export(ctx, export, scratch)
	}
	t.path = entry.Source.Path
	return t, err
}

// resolve follows links, and gives a path from Dir that stays within it.
func (t tree) resolve(name string) (string, error) {
	top, err := filepath.EvalSymlinks(t.Dir)
	if err != nil {
		return "", fmt.Errorf("%w; add the plugin from where it is now", err)
	}
	target, err := filepath.EvalSymlinks(filepath.Join(top, t.path, name))
	if err == nil {
		target, err = filepath.Rel(top, target)
	}
	if err != nil || !filepath.IsLocal(target) {
		return "", fmt.Errorf("%s has no %.200q within it", t.URL, path.Join(t.path, name))
	}
	return target, nil
}

// pack lets links lead anywhere within Dir, as plugins of one marketplace share files so.
func (t tree) pack(entry *catalog.MarketplaceEntry, private []string) (Bundle, error) {
	dir, err := t.resolve(".")
	if err != nil {
		return nil, err
	} else if !isFolder(filepath.Join(t.Dir, dir)) {
		return nil, fmt.Errorf("%.200q is not a folder", t.path)
	}
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	p := packer{cover: cover{Entry: withoutSource(entry)}}
	if p.fsys, err = fs.Sub(root.FS(), dir); err != nil {
		return nil, err
	}
	for _, module := range t.Submodules {
		if name, err := filepath.Rel(dir, module); err == nil && filepath.IsLocal(name) {
			p.note(name, "it is a git submodule, and those are not fetched")
		}
	}
	if t.Commit == "" {
		p.leave = t.keepingOut(private)
	}
	return p.pack()
}

// keepingOut guards what lies in someone's own folder and was never published.
func (t tree) keepingOut(private []string) func(string, fs.FileInfo) (bool, string) {
	var own []fs.FileInfo
	for _, name := range private {
		if info, err := os.Stat(name); err == nil {
			own = append(own, info)
		}
	}
	return func(name string, info fs.FileInfo) (leave bool, why string) {
		if path.Base(name) == ".git" {
			return true, ""
		}
		target, err := t.resolve(name)
		if err != nil || slices.ContainsFunc(strings.Split(target, "/"), workspace.IsPrivate) {
			return true, "it may hold credentials"
		}
		for above := target; above != "."; above = path.Dir(above) {
			if above != target {
				info, _ = os.Stat(filepath.Join(t.Dir, above))
			}
			if slices.ContainsFunc(own, func(o fs.FileInfo) bool { return os.SameFile(info, o) }) {
				return true, "it is Wilco's own"
			}
		}
		return false, ""
	}
}

// withoutSource drops what may hold credentials.
func withoutSource(entry *catalog.MarketplaceEntry) *catalog.MarketplaceEntry {
	if entry == nil {
		return nil
	}
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(entry.Manifest, &keys) // or it would have a Problem
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, "source") })
	kept := *entry
	kept.Source = catalog.PluginSource{Kind: entry.Source.Kind, Path: entry.Source.Path}
	kept.Manifest, _ = json.Marshal(keys) // they were just decoded
	return &kept
}

// readPlugin reads an unpacked one. The result has one of Plugins.
func readPlugin(dir, label string) (catalog.Found, error) {
	c, err := readCover(dir)
	if err != nil {
		return catalog.Found{}, err
	}
	plugin, found := catalog.ReadPlugin(dir, label, catalog.Operator, c.Entry)
	if plugin.Problem != "" {
		return found, errors.New(plugin.Problem)
	}
	found.Notes = slices.Concat(c.notes(label), found.Notes)
	return found, nil
}
