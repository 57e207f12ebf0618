// Package residence gives tests a pool of residents, with real sandboxes and
// workspaces. Their TestMain must call sandbox.Main.
package residence

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/storage/sqlite"
)

// Residence is one worker's part of what residents need.
type Residence struct {
	Pool       *resident.Pool
	Workspaces *workspace.Manager
	Host       *sandbox.Host
}

// New closes the pool when the test ends.
func New(t testing.TB, options sandbox.Options) *Residence {
	t.Helper()
	data := t.TempDir()
	store, err := sqlite.Open(t.Context(), filepath.Join(data, "db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	options.Path, options.Hide = os.Getenv("PATH"), []string{data}
	host, err := sandbox.New(options)
	if err != nil {
		t.Fatal(err)
	}
	workspaces := workspace.New(workspace.Options{DataDir: data, Store: store, Env: []string{"PATH=" + options.Path}})
	r := &Residence{Pool: resident.NewPool(workspaces, host), Workspaces: workspaces, Host: host}
	t.Cleanup(r.Pool.Close)
	return r
}

// Prepare makes an empty workspace, and gives its folder.
func (r *Residence) Prepare(t testing.TB, id string) string {
	t.Helper()
	lease, err := r.Workspaces.Acquire(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	defer lease.Release()
	if _, err := lease.Prepare(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	return lease.Dir
}
