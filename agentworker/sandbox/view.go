package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/wilco/wilco/agentworker/sandbox/supervisor"
	"github.com/wilco/wilco/internal/folder"
)

var (
	systemFolders = []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/nix/store", "/sys/devices/system/cpu",
	}
	// In configFolders, whatever not everyone may read is hidden, for a command has Wilco's user ID.
	configFolders = []string{"/etc", "/usr/etc", "/usr/local/etc"}
	// serviceSettings is where a service's environment is written down, often for all to read.
	serviceSettings = []string{"/etc/environment", "/etc/default", "/etc/sysconfig", "/etc/conf.d", "/etc/systemd", "/etc/supervisor", "/etc/wilco"}
	// certificateFolders stay visible even when they are volumes.
	certificateFolders = []string{"/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/ca-certificates"}
)

// surveyLife is how long a survey of configFolders is used for new sandboxes.
const surveyLife = time.Minute

// A view is the part of the host's files that commands may read.
type view struct {
	read, hide []string
	listed     []string // Options.ReadPaths
	withheld   []string // credential files of toolchains
	links      map[string]string

	mu                 sync.Mutex
	surveyed           time.Time
	masks, allow, list []string
}

func newView(opts Options, tools toolchains) (*view, error) {
	v := &view{links: map[string]string{}, withheld: tools.withheld}
	for _, path := range opts.Hide {
		if path == "" {
			continue
		}
		absolute, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		v.hide = append(v.hide, resolve(absolute))
	}
	for _, path := range opts.ReadPaths {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("a read-only path: %w; create it or take it off the list", err)
		}
		if !filepath.IsAbs(path) || within("/tmp", resolve(path)) || within(resolve(path), "/proc", "/dev") {
			return nil, fmt.Errorf("read-only path %q: give an absolute path other than / and /tmp, outside /proc and /dev", path)
		}
		if within(resolve(path), v.hide...) {
			return nil, fmt.Errorf("read-only path %q is among Wilco's own files, which commands never see; move it", path)
		}
		v.listed = append(v.listed, resolve(path))
	}
	for _, path := range slices.Concat(systemFolders, tools.folders, opts.ReadPaths) {
		if _, err := os.Stat(path); err == nil && !within(resolve(path), v.hide...) {
			v.read = append(v.read, resolveLinked(path, v.links))
		}
	}
	v.read = outermost(v.read)
	return v, nil
}

// resolve follows the symbolic links in as much of an absolute path as exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// resolveLinked also notes the link that keeps path working inside the sandbox.
func resolveLinked(path string, links map[string]string) string {
	path = filepath.Clean(path)
	resolved := resolve(path)
	if resolved != path {
		links[path] = resolved
	}
	return resolved
}

func within(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return folder.Within(path, dir) })
}

// holds reports whether any of paths is dir or lies under it.
func holds(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return folder.Within(path, dir) })
}

// outermost drops the paths that lie under another.
func outermost(paths []string) (kept []string) {
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !within(path, kept...) {
			kept = append(kept, path)
		}
	}
	return kept
}

// describe fills in spec's paths. Zero dirs give a sandbox with nothing to write to.
func (v *view) describe(spec *supervisor.Spec, dirs Dirs) error {
	v.mu.Lock()
	if time.Since(v.surveyed) > surveyLife {
		v.survey()
	}
	spec.Read, spec.Masks, spec.Allow, spec.List = v.read, v.masks, v.allow, v.list
	v.mu.Unlock()
	spec.Links, spec.Dir = maps.Clone(v.links), "/"
	if dirs == (Dirs{}) {
		return nil
	}
	spec.Dir, spec.Temp = resolveLinked(dirs.Workspace, spec.Links), resolveLinked(dirs.Temp, spec.Links)
	spec.Write = []string{spec.Dir, resolveLinked(dirs.Home, spec.Links)}
	own := append([]string{spec.Temp}, spec.Write...)
	if len(outermost(own)) != len(own) {
		return fmt.Errorf("the workspace, home and temp folder must lie apart, not within each other: %q", own)
	}
	for _, dir := range own {
		if holds(dir, v.hide) {
			return fmt.Errorf("%s holds Wilco's own files, which commands must not see; move them out of it", dir)
		}
	}
	return nil
}

// show adds folders for one command to read. They may lie in Wilco's data
// folder, as an installed plugin does, but never hold it.
func (v *view) show(spec *supervisor.Spec, folders []string) error {
	for _, folder := range folders {
		if _, err := os.Stat(folder); err != nil || !filepath.IsAbs(folder) {
			return fmt.Errorf("the folder %s is not there to be read", folder)
		}
		target := resolveLinked(folder, spec.Links)
		if holds(target, slices.Concat(v.hide, spec.Write, []string{"/tmp"})) {
			return fmt.Errorf("%s holds Wilco's own files, which commands must not see; give what it is for a folder of its own", folder)
		}
		spec.Shown = append(spec.Shown, target)
	}
	spec.Shown = outermost(spec.Shown)
	return nil
}

func (v *view) survey() {
	masks := slices.Concat(v.withheld, serviceSettings)
	for _, dir := range configFolders {
		masks = append(masks, privatePaths(resolve(dir))...)
	}
	// An admin can show one of these on purpose, but never Wilco's own files.
	masks = slices.DeleteFunc(masks, func(path string) bool { return slices.Contains(v.listed, path) })
	masks = append(masks, v.hide...)
	v.masks = slices.DeleteFunc(outermost(masks), func(path string) bool { return !within(path, v.read...) })
	v.allow, v.list, v.surveyed = nil, nil, time.Now()
	for _, path := range v.read {
		v.carve(path)
	}
}

// carve allows all of path but its masks. Landlock can only allow, so a folder
// that holds a mask is allowed entry by entry.
func (v *view) carve(path string) {
	if within(path, v.masks...) {
		return
	}
	if !holds(path, v.masks) {
		v.allow = append(v.allow, path)
		return
	}
	// The right to list a folder reaches everything under it.
	if !slices.ContainsFunc(v.hide, func(hidden string) bool { return within(hidden, path) && !isFile(hidden) }) {
		v.list = append(v.list, path)
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			v.carve(filepath.Join(path, entry.Name()))
		}
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// privatePaths lists what not everyone may read under dir, and the volumes
// mounted there, which is how containers are given their secrets.
func privatePaths(dir string) (private []string) {
	var home *syscall.Stat_t
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			stat := info.Sys().(*syscall.Stat_t)
			home = cmp.Or(home, stat)
			volume := stat.Dev != home.Dev && !within(path, certificateFolders...)
			if info.Mode().IsRegular() && info.Mode()&0o004 != 0 || info.IsDir() && info.Mode()&0o005 == 0o005 && !volume {
				return nil
			}
		}
		private = append(private, path)
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return private
}
