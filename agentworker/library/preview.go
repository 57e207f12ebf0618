package library

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/internal/folder"
)

// Preview lays the installed plugins among the folders as a worker does, for a
// listing. It keeps no files, so nothing in the result can be run.
func (l *Local) Preview(ctx context.Context, registry Registry) (*catalog.Set, error) {
	installed, err := registry.Plugins(ctx)
	if err != nil || len(installed) == 0 {
		return l.AtStart, err
	}
	scratch, err := os.MkdirTemp("", "wilco-plugins-")
	if err != nil {
		return l.AtStart, err
	}
	defer func() { _ = folder.Remove(scratch) }()
	set, _ := l.lay(l.bundled, catalog.Folder, 0)
	for _, plugin := range installed {
		found, err := preview(ctx, registry, plugin, scratch)
		if err != nil {
			found = catalog.Found{Notes: []catalog.Note{{Path: plugin.Name, Text: fmt.Sprintf("the installed plugin cannot be read: %v", err), Skipped: true}}}
		}
		set = set.With(found)
	}
	set, _ = l.lay(set, catalog.Operator, 0)
	return set, nil
}

func preview(ctx context.Context, registry Registry, plugin Plugin, scratch string) (catalog.Found, error) {
	bundle, err := registry.Files(ctx, plugin.Name)
	if err != nil {
		return catalog.Found{}, err
	}
	dir := filepath.Join(scratch, bundle.Ref().Digest)
	if err := bundle.unpack(dir); err != nil {
		return catalog.Found{}, err
	}
	return readPlugin(dir, plugin.Name)
}
