package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	systemPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
	// managers maps the folder of a version manager to the variable by which it finds that folder.
	managers = map[string]string{
		".pyenv": "PYENV_ROOT", ".rbenv": "RBENV_ROOT", ".nodenv": "NODENV_ROOT", ".goenv": "GOENV_ROOT",
		".asdf": "ASDF_DATA_DIR", ".volta": "VOLTA_HOME",
	}
	// markers tell the folder above a bin folder for an installation: of Go,
	// Node, Python, a virtual environment, conda, Java, Ruby or Homebrew.
	markers = []string{"pkg/tool", "include/node", "lib/python3*/os.py", "pyvenv.cfg", "conda-meta", "lib/jvm.cfg", "lib/ruby", "Cellar"}
	// credentials are where an installation may keep registry tokens or a service's data.
	credentials = []string{"etc/npmrc", ".npmrc", ".condarc", "pip.conf", ".env", "var"}
)

// toolchains is what commands need in order to run the programs on Wilco's PATH.
type toolchains struct {
	path     []string // the commands' PATH
	folders  []string // to show read-only
	withheld []string
	env      map[string]string
}

func findToolchains(path string) toolchains {
	t := toolchains{env: map[string]string{}}
	home, _ := os.UserHomeDir()
	for _, dir := range slices.Concat(filepath.SplitList(path), systemPath) {
		dir = filepath.Clean(dir)
		if !filepath.IsAbs(dir) || slices.Contains(t.path, dir) || !exists(dir) {
			continue
		}
		if within(dir, systemFolders...) && within(resolve(dir), systemFolders...) || t.expose(dir, resolve(home)) {
			t.path = append(t.path, dir)
		}
	}
	return t
}

// expose shows the least that makes the programs in dir work, and reports whether that is safe.
func (t *toolchains) expose(dir, home string) bool {
	personal := func(folder string) bool {
		folder = resolve(folder)
		return within(home, folder) || within(filepath.Join(home, ".local"), folder) || folder == "/" || filepath.Dir(folder) == "/home"
	}
	for root := dir; root != "/"; root = filepath.Dir(root) {
		if variable, ok := managers[filepath.Base(root)]; ok && !personal(root) {
			t.env[variable] = root
			t.install(root)
			return true
		}
	}
	name, parent := filepath.Base(dir), filepath.Dir(dir)
	if !strings.HasSuffix(name, "bin") || personal(dir) {
		return false
	}
	installation := slices.ContainsFunc(markers, func(marker string) bool {
		matches, _ := filepath.Glob(filepath.Join(parent, marker))
		return len(matches) > 0
	})
	if installation && !personal(parent) {
		t.install(parent)
		return true
	}
	t.folders = append(t.folders, dir)
	// Cargo's own folder holds its registry token; the compilers are beside it.
	if rustup := filepath.Join(filepath.Dir(parent), ".rustup"); filepath.Base(parent) == ".cargo" && exists(rustup) {
		t.env["RUSTUP_HOME"] = rustup
		t.install(rustup)
	}
	return true
}

func (t *toolchains) install(root string) {
	t.folders = append(t.folders, root)
	for _, name := range credentials {
		if path := filepath.Join(root, name); exists(path) {
			t.withheld = append(t.withheld, resolve(path))
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Find gives the file that a program's name stands for on commands' PATH, with
// its links resolved, or "" if there is none.
func (h *Host) Find(program string) string {
	for _, dir := range filepath.SplitList(h.env["PATH"]) {
		path := filepath.Join(dir, program)
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return resolve(path)
		}
	}
	return ""
}
