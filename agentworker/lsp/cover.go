package lsp

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"
)

const maxCovered = 2000

// A cover is what a server must not read, since a message about one file may quote another.
type cover struct {
	paths []string // relative to the workspace; none lies in another
	// beside has the inode of each entry of the folders that lead to them. A
	// sandbox is made for those very files, and is wrong once one is replaced or added.
	beside map[string]uint64
}

func (c cover) equal(other cover) bool {
	return slices.Equal(c.paths, other.paths) && maps.Equal(c.beside, other.beside)
}

// findCover looks everywhere, since a server may.
func findCover(ctx context.Context, workspace string, unreadable func(rel string) bool) (cover, error) {
	c := cover{beside: map[string]uint64{}}
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return c, err
	}
	defer root.Close()
	if err := c.walk(ctx, root, ".", unreadable); err != nil {
		return c, err
	}
	if len(c.paths) > maxCovered {
		return c, fmt.Errorf("over %d files are under a Read rule, too many to keep from a language server; run the compiler instead", maxCovered)
	}
	return c, nil
}

func (c *cover) walk(ctx context.Context, dir *os.Root, rel string, unreadable func(string) bool) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		return err
	}
	before := len(c.paths)
	for _, entry := range entries {
		switch name := path.Join(rel, entry.Name()); {
		case entry.Type()&fs.ModeSymlink != 0: // what it leads to is judged by its own name
		case unreadable(name):
			c.paths = append(c.paths, name)
		case entry.IsDir():
			if err := c.descend(ctx, dir, name, unreadable); err != nil {
				return err
			}
		}
	}
	switch found := c.paths[before:]; {
	case len(found) == 0:
	case rel != "." && len(found) == len(entries) && !slices.ContainsFunc(found, func(name string) bool { return path.Dir(name) != rel }):
		c.paths = append(c.paths[:before], rel)
	default:
		for _, entry := range entries {
			if info, err := dir.Lstat(entry.Name()); err == nil {
				c.beside[path.Join(rel, entry.Name())] = info.Sys().(*syscall.Stat_t).Ino
			}
		}
	}
	return ctx.Err()
}

// descend covers a folder that cannot be listed, as files in it may still be opened.
func (c *cover) descend(ctx context.Context, above *os.Root, rel string, unreadable func(string) bool) error {
	dir, err := above.OpenRoot(path.Base(rel))
	if err != nil {
		c.paths = append(c.paths, rel)
		return ctx.Err()
	}
	defer dir.Close()
	return c.walk(ctx, dir, rel, unreadable)
}
