// Package workspace gives each thread a private folder to work in: a clone of
// a repository, a copy of a folder, or nothing at all.
//
// A workspace is an id, a fenced lease, and a chain of checkpoints whose head is
// kept with the lease. In a fleet the chain is in an object store, and the
// folder is only a cache of it. Read lease.go, then prepare.go and checkpoint.go.
//
// Git never runs here on a folder that the agent has had: checkpoints, diffs
// and undo treat .git as files like any others.
package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/wilco/wilco/internal/folder"
	"github.com/wilco/wilco/storage"
)

const (
	workspacesFolder = "workspaces"
	// No workspace's folder starts with a dot.
	stagingFolder = ".staging"
	mirrorsFolder = ".mirrors"

	creationTimeout = 10 * time.Minute
)

// Workspace is one local copy's folders. The paths are absolute and hold no
// symbolic links.
type Workspace struct {
	Dir  string // the files being worked on
	Home string
	Temp string
}

func at(top string) *Workspace {
	return &Workspace{Dir: filepath.Join(top, "work"), Home: filepath.Join(top, "home"), Temp: filepath.Join(top, "tmp")}
}

// beside names a file next to Dir, Home and Temp, so out of the agent's reach.
func (w *Workspace) beside(name ...string) string {
	return filepath.Join(filepath.Dir(w.Dir), filepath.Join(name...))
}

// Options set up a Manager.
type Options struct {
	DataDir string
	Disk    string // names the disk that DataDir is on
	Store   storage.Sessions
	// Bucket opens an object store by name, making it if need be.
	Bucket func(ctx context.Context, name string) (jetstream.ObjectStore, error)
	// Fleet says that other workers may need the workspaces, so every change
	// goes to the bucket. Otherwise the folders are the truth.
	Fleet bool
	// Env is the whole environment of the git that fetches, and reaches no workspace.
	Env []string
	// Private names Wilco's own files, which are never copied from a folder.
	Private []string
	// Secrets are the contents of secret files. No checkpoint takes a copy of one.
	Secrets []string
}

// Manager makes and finds workspaces. It is safe for concurrent use, also by
// several processes.
type Manager struct {
	options Options
	dir     string // holds one folder for each workspace
	err     error  // why dir cannot be used
	secrets map[digest]bool

	latestBases sync.Map // a commitBase for each repository
	// maxChanged bounds the bytes of the files that differ from where a workspace started.
	maxChanged int64

	mu     sync.Mutex
	held   map[string]*held
	bucket jetstream.ObjectStore
	onHold func(address string) (released func())
}

// New keeps workspaces in a subfolder of Wilco's data folder.
func New(options Options) *Manager {
	m := &Manager{options: options, held: map[string]*held{}, secrets: map[digest]bool{}, maxChanged: 1 << 30}
	if m.dir, m.err = realPath(filepath.Join(options.DataDir, workspacesFolder)); m.err != nil {
		m.err = fmt.Errorf("cannot use the data folder; check WILCO_DATA_DIR: %w", m.err)
	}
	for _, secret := range options.Secrets {
		m.secrets[objectID("blob", []byte(secret))] = true
	}
	return m
}

// realPath makes a path absolute and resolves the links in as much as exists.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		resolved, err = realPath(filepath.Dir(path))
		resolved = filepath.Join(resolved, filepath.Base(path))
	}
	return resolved, err
}

// folderName is safe as a file name, even where case is ignored, and as a branch.
func folderName(id string) string {
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%x", sum[:16])
}

// Address names whichever process holds a workspace, in a way that suits NATS.
func Address(id string) string { return "workspace-" + folderName(id) }

func (m *Manager) top(id string) string { return filepath.Join(m.dir, folderName(id)) }

// Peek gives this disk's copy of a workspace, if it has one. Its files may be
// out of date; its base files never are.
func (m *Manager) Peek(id string) (*Workspace, bool) {
	if m.err != nil || !folder.Exists(m.top(id)) {
		return nil, false
	}
	return at(m.top(id)), true
}

// stage makes a folder that nothing else sees, on the workspaces' file system.
func (m *Manager) stage() (dir string, remove func(), err error) {
	staging := filepath.Join(m.dir, stagingFolder)
	if err := os.MkdirAll(staging, 0o700); err != nil {
		return "", nil, fmt.Errorf("%w; set WILCO_DATA_DIR to a folder that Wilco can write", err)
	}
	// What crashes left is anything too old to be in progress.
	entries, _ := os.ReadDir(staging)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 2*creationTimeout {
			_ = folder.Remove(filepath.Join(staging, entry.Name()))
		}
	}
	dir, err = os.MkdirTemp(staging, "")
	return dir, func() { _ = folder.Remove(dir) }, err
}

// discard removes a folder in one step, so that a crash never leaves half of it.
func (m *Manager) discard(dir string) error {
	if !folder.Exists(dir) {
		return nil
	}
	stage, remove, err := m.stage()
	if err != nil {
		return err
	}
	defer remove()
	return os.Rename(dir, filepath.Join(stage, "discarded"))
}
