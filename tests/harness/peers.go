package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Peers is where scripts/install-test-peers puts other projects' programs.
type Peers string

// FindPeers fails the test unless they are installed.
func FindPeers(t testing.TB) Peers {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(root, ".tools", "peers"))
	if err != nil {
		t.Fatalf("%v; run `make programs`", err)
	}
	return Peers(dir)
}

// Path is the variable that lets Wilco's commands find them.
func (p Peers) Path() string {
	return "PATH=" + filepath.Join(string(p), "bin") + ":" + os.Getenv("PATH")
}

// Config is the part of wilco.yaml that lets the sandbox read them.
func (p Peers) Config() string { return fmt.Sprintf("sandbox: {read_paths: [%q]}\n", string(p)) }
