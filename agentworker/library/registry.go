package library

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/lazyre"
)

// maxPlugins keeps the record small, as every step reads it.
const maxPlugins = 100

var pluginName = lazyre.New(`^[\pL\pN][\pL\pN\pM._-]*$`)

// Registry is the installed plugins: a Library itself, or a Remote one.
type Registry interface {
	Plugins(ctx context.Context) ([]Plugin, error)
	Files(ctx context.Context, name string) (Bundle, error)
	// Install replaces a plugin of the same name only if it is from the same place.
	Install(ctx context.Context, p Package) error
	Remove(ctx context.Context, name string) error
}

// Package is a plugin with its files.
type Package struct {
	Plugin
	Files Bundle
}

// refusal is an error that trying again will not mend.
type refusal struct{ error }

// Plugins implements Registry.
func (l Library) Plugins(ctx context.Context) ([]Plugin, error) {
	record, err := Read(ctx, l.Store)
	return record.Plugins, err
}

// Files implements Registry.
func (l Library) Files(ctx context.Context, name string) (Bundle, error) {
	installed, err := l.Plugins(ctx)
	if err != nil {
		return nil, err
	}
	i := indexOf(installed, name)
	if i < 0 {
		return nil, notInstalled(name)
	}
	return l.fetch(ctx, installed[i].Bundle)
}

// Install implements Registry.
func (l Library) Install(ctx context.Context, p Package) (err error) {
	if err := checkName(p.Name); err != nil {
		return refusal{err}
	} else if len(p.Files) > maxBundleBytes {
		return refusal{errTooLarge}
	} else if err := p.Files.each(func(string, fs.FileMode, io.Reader) error { return nil }); err != nil {
		return refusal{err}
	}
	if p.Bundle, err = l.Put(ctx, p.Files); err != nil {
		return err
	}
	p.At = time.Now().UTC()
	change := fmt.Sprintf("install %s from %s, commit %q, sha256 %s, as %s", p.Name, p.Source, p.Commit, p.Bundle.Digest, p.By)
	return l.change(ctx, change, func(r *Record) error {
		switch i := indexOf(r.Plugins, p.Name); {
		case i >= 0 && !r.Plugins[i].Source.samePlace(p.Source):
			return refusal{fmt.Errorf("a plugin named %s is installed from another source; remove it first", p.Name)}
		case i >= 0:
			r.Plugins[i] = p.Plugin
		case len(r.Plugins) >= maxPlugins:
			return refusal{fmt.Errorf("%d plugins are installed, which is the limit; remove one first", maxPlugins)}
		default:
			r.Plugins = append(r.Plugins, p.Plugin)
			slices.SortFunc(r.Plugins, func(a, b Plugin) int { return strings.Compare(a.Name, b.Name) })
		}
		return nil
	})
}

// Remove implements Registry.
func (l Library) Remove(ctx context.Context, name string) error {
	return l.change(ctx, "remove "+name, func(r *Record) error {
		i := indexOf(r.Plugins, name)
		if i < 0 {
			return notInstalled(name)
		}
		r.Plugins = slices.Delete(r.Plugins, i, i+1)
		return nil
	})
}

// change is audited by way of a worker, since only those have the trail's key.
func (l Library) change(ctx context.Context, what string, edit func(*Record) error) error {
	req := wire.Request{
		ID: "plugin-" + rand.Text(), At: time.Now(), Thread: wire.Thread{Platform: wire.Web, Channel: "chat"},
		From: wire.Person{ID: wire.Operator, Name: "Operator", Standing: wire.Member}, Command: &wire.Command{Name: wire.PluginChanged, Args: what},
	}
	return Change(ctx, l.Store, req.ID, edit, func() error { return l.Bus.Submit(ctx, req) })
}

func notInstalled(name string) error {
	return refusal{fmt.Errorf("no plugin named %.70q is installed; see `wilco plugin list`", name)}
}

func checkName(name string) error {
	if !pluginName.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return fmt.Errorf("%.70q cannot be a plugin's name; give it one of up to 64 letters, digits, dots, hyphens or underscores", name)
	}
	return nil
}
