// Package library brings the same catalog files to every worker. One record in
// the store says what is installed, and one for each repository whether it is
// trusted. The files themselves travel as bundles. Read shelf.go first.
package library

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

const recordKey = "library"

// Record is what admins have decided, for the whole fleet.
type Record struct {
	Plugins []Plugin `json:"plugins,omitempty"` // in the order of their names
	// Switches holds the extensions that an admin turned on or off.
	Switches map[string]bool `json:"switches,omitempty"`
	// Generation counts the reloads.
	Generation int64    `json:"generation,omitempty"`
	Requests   requests `json:"requests,omitempty"`
}

// Plugin is one that is installed.
type Plugin struct {
	Name   string    `json:"name"`
	Source Source    `json:"source"`
	Commit string    `json:"commit,omitempty"` // empty for a folder
	Bundle Ref       `json:"bundle"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}

// Read gives the record as it is now.
func Read(ctx context.Context, records storage.Records) (Record, error) {
	return read[Record](ctx, records, recordKey)
}

// Change edits the record, once for a request, and only after audit has
// succeeded. It calls edit again if another writer got there first.
func Change(ctx context.Context, records storage.Records, request string, edit func(*Record) error, audit func() error) error {
	audit = sync.OnceValue(audit)
	_, err := update(ctx, records, recordKey, func(r *Record) error {
		if !r.Requests.admit(request) {
			return nil
		} else if err := edit(r); err != nil {
			return err
		}
		return audit()
	})
	return err
}

// Switch turns an extension on or off.
func (r *Record) Switch(name string, on bool) {
	if r.Switches == nil {
		r.Switches = map[string]bool{}
	}
	r.Switches[name] = on
}

// CommandsOff names the chat commands whose bundled extension is switched off.
func CommandsOff(ctx context.Context, records storage.Records) ([]wire.CommandName, error) {
	record, err := Read(ctx, records)
	if on, switched := record.Switches[string(wire.Browser)]; on || !switched {
		return nil, err
	}
	return []wire.CommandName{wire.Browser}, err
}

// indexOf finds a plugin whatever its case, or gives -1.
func indexOf(plugins []Plugin, name string) int {
	return slices.IndexFunc(plugins, func(p Plugin) bool { return strings.EqualFold(p.Name, strings.TrimSpace(name)) })
}
