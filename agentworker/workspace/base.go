package workspace

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	settingsFile = ".claude/settings.json"
	// baseFilesFile, beside a copy, is a zip archive. An entry with a comment
	// stands for something that was refused, and the comment says why.
	baseFilesFile = "base-files.zip"

	maxBaseFile  = 1 << 20
	maxBaseBytes = 32 << 20
	maxBaseFiles = 5000
	maxBaseDepth = 20
)

var (
	// baseFiles are kept first, so that the limits on the folders never drop them.
	baseFiles   = []string{settingsFile, "AGENTS.md", "CLAUDE.md", ".mcp.json", ".lsp.json"}
	baseFolders = []string{".wilco/extensions", ".claude", ".pi", ".agents"}
)

// Base gives baseFiles and baseFolders, with their modes, as they
// were when the workspace was made, whatever the agent has done since. Opening
// one fails with fs.ErrNotExist if there was none. Any other error means that
// it was there but was refused, so its rules are unknown.
func (w *Workspace) Base() (fs.FS, error) {
	data, err := os.ReadFile(w.beside(baseFilesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return baseFS{Reader: new(zip.Reader)}, nil
	} else if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	base := baseFS{archive, map[string]string{}}
	for _, file := range archive.File {
		if file.Comment != "" {
			base.refused[strings.TrimSuffix(file.Name, "/")] = file.Comment
		}
	}
	return base, nil
}

// BaseFile reads one file of Base.
func (w *Workspace) BaseFile(name string) ([]byte, error) {
	base, err := w.Base()
	if err != nil {
		return nil, err
	}
	return fs.ReadFile(base, name)
}

type baseFS struct {
	*zip.Reader
	refused map[string]string
}

func (b baseFS) Open(name string) (fs.File, error) {
	if file, err := b.Reader.Open(name); !fs.ValidPath(name) || err == nil && b.refused[name] == "" {
		return file, err
	}
	for above := name; above != "."; above = path.Dir(above) {
		if reason := b.refused[above]; reason != "" {
			return nil, fmt.Errorf("cannot use the workspace's %s: %s; fix it at the source and start a new thread", above, reason)
		}
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

func (w *Workspace) keepBaseFiles(archive []byte) error {
	if len(archive) == 0 {
		return nil
	}
	return os.WriteFile(w.beside(baseFilesFile), archive, 0o400)
}

type baseFile struct {
	name    string
	data    []byte
	mode    fs.FileMode
	refused string
}

// basePacker gathers base files from a folder that the agent has not had yet.
type basePacker struct {
	root        *os.Root
	files       []baseFile
	count, size int
}

// packBaseFiles returns nothing if there are none.
func packBaseFiles(dir string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	p := &basePacker{root: root}
	for _, name := range baseFiles {
		switch info, err := root.Lstat(name); {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		case err != nil:
			p.refuse(name, err.Error())
		case info.Mode().IsRegular():
			p.file(name, info)
		case path.Ext(name) == ".json": // while CLAUDE.md is often a link to AGENTS.md
			p.refuse(name, "it is not a regular file")
		}
	}
	for _, name := range baseFolders {
		before := len(p.files)
		if info, err := root.Stat(name); err == nil && info.IsDir() && !p.folder(name) {
			p.files = p.files[:before]
			p.refuse(name+"/", fmt.Sprintf("with %s, it is over %d files, %d MiB or %d folders deep",
				strings.Join(baseFolders, ", "), maxBaseFiles, maxBaseBytes>>20, maxBaseDepth))
		}
	}
	p.hookScripts()
	return p.archive()
}

func (p *basePacker) refuse(name, why string) {
	p.files = append(p.files, baseFile{name: name, refused: why})
}

func (p *basePacker) file(name string, info fs.FileInfo) {
	if info.Size() > maxBaseFile {
		p.refuse(name, fmt.Sprintf("it is over %d MiB", maxBaseFile>>20))
	} else if data, err := p.root.ReadFile(name); err != nil {
		p.refuse(name, err.Error())
	} else {
		p.files, p.size = append(p.files, baseFile{name: name, data: data, mode: info.Mode()}), p.size+len(data)
	}
}

// folder reports whether it stayed within the limits.
func (p *basePacker) folder(dir string) bool {
	entries, _ := fs.ReadDir(p.root.FS(), dir)
	for _, entry := range entries {
		name := dir + "/" + entry.Name()
		if p.count++; p.count > maxBaseFiles || p.size > maxBaseBytes || strings.Count(name, "/") > maxBaseDepth {
			return false
		}
		switch info, err := p.root.Stat(name); {
		case slices.Contains(baseFiles, name), entry.Name() == "node_modules", strings.Contains(name, `\`):
		case err != nil || entry.Type() == fs.ModeSymlink && !p.staysInBase(name):
			p.refuse(name, "it is a link to something outside "+strings.Join(baseFolders, ", "))
		case info.IsDir() && !p.folder(name):
			return false
		case info.Mode().IsRegular():
			p.file(name, info)
		}
	}
	return true
}

// staysInBase keeps a link from showing a file that a rule denies.
func (p *basePacker) staysInBase(link string) bool {
	target, err := filepath.EvalSymlinks(filepath.Join(p.root.Name(), link))
	return err == nil && slices.ContainsFunc(baseFolders, func(folder string) bool {
		return strings.HasPrefix(target+"/", filepath.Join(p.root.Name(), folder)+"/")
	})
}

func (p *basePacker) archive() ([]byte, error) {
	if len(p.files) == 0 {
		return nil, nil
	}
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, file := range p.files {
		header := &zip.FileHeader{Name: file.name, Comment: file.refused}
		header.SetMode(file.mode)
		to, err := archive.CreateHeader(header)
		if err == nil {
			_, err = to.Write(file.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
