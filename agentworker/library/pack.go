package library

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/catalog"
)

// The limits on one bundle.
const (
	maxBundleBytes = 64 << 20
	maxBundleFiles = 20_000 // with its folders
	maxBundleDepth = 32
)

const (
	// coverFile is a bundle's last file, and holds its cover.
	coverFile   = ".wilco-bundle.json"
	coverFormat = 1

	settingsFile = ".claude/settings.json"
)

var errTooLarge = fmt.Errorf("it is over %d MiB, %d files or %d folders deep", maxBundleBytes>>20, maxBundleFiles, maxBundleDepth)

// Bundle is a folder as a tar archive of regular files. Of each it keeps only the
// name, the content and whether it is executable, so equal folders give equal bytes.
type Bundle []byte

// Ref names a bundle. The zero Ref names none.
type Ref struct {
	Digest string `json:"digest"`
	Size   int    `json:"size"`
}

// Ref gives the bundle's name.
func (b Bundle) Ref() Ref { return Ref{fmt.Sprintf("%x", sha256.Sum256(b)), len(b)} }

// cover is what is known about a bundle's files, and is not in them.
type cover struct {
	Format int                       `json:"format"`
	Entry  *catalog.MarketplaceEntry `json:"entry,omitempty"` // a plugin's, from its marketplace
	Notes  []catalog.Note            `json:"notes,omitempty"` // on what was left out
}

// packer makes one bundle. A link becomes a copy of what it leads to.
type packer struct {
	fsys  fs.FS
	cover cover
	// leave, if set, says whether a file or folder stays out, and why if that is worth a note.
	leave func(name string, info fs.FileInfo) (bool, string)
	// lenient notes what cannot be read, instead of failing.
	lenient bool
	clean   func(string) string // if set, rewrites each file

	out     bytes.Buffer
	tar     *tar.Writer
	entries int
}

func (p *packer) pack() (Bundle, error) {
	p.cover.Format = coverFormat
	return p.packWith(func() ([]byte, error) { return json.Marshal(p.cover) })
}

// packWith asks for the cover's text last, when all notes are in.
func (p *packer) packWith(cover func() ([]byte, error)) (Bundle, error) {
	p.tar = tar.NewWriter(&p.out)
	if err := p.folder(".", nil); err != nil {
		return nil, err
	}
	text, err := cover()
	if err == nil {
		err = p.add(coverFile, text, 0)
	}
	if err = errors.Join(err, p.tar.Close()); err == nil && p.out.Len() > maxBundleBytes {
		err = errTooLarge
	}
	return p.out.Bytes(), err
}

func (p *packer) folder(dir string, above []fs.FileInfo) error {
	entries, err := fs.ReadDir(p.fsys, dir)
	if err != nil {
		return p.unreadable(dir, err)
	}
	if p.entries += len(entries); p.entries > maxBundleFiles || len(above) >= maxBundleDepth {
		return errTooLarge
	}
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); name != coverFile {
			if err := p.visit(name, above); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *packer) visit(name string, above []fs.FileInfo) error {
	info, err := fs.Stat(p.fsys, name)
	if err != nil {
		return p.unreadable(name, err)
	}
	if p.leave != nil {
		if leave, why := p.leave(name, info); leave {
			if why != "" {
				p.note(name, why)
			}
			return nil
		}
	}
	switch {
	case slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
		p.note(name, "it is a link to a folder that holds it")
	case info.IsDir():
		return p.folder(name, append(above, info))
	case !info.Mode().IsRegular():
		p.note(name, "it is not a regular file")
	case info.Size() > int64(maxBundleBytes-p.out.Len()):
		return errTooLarge
	default:
		data, err := fs.ReadFile(p.fsys, name)
		if err != nil {
			return p.unreadable(name, err)
		} else if p.clean != nil {
			data = []byte(p.clean(string(data)))
		}
		return p.add(name, data, info.Mode())
	}
	return nil
}

func (p *packer) note(name, why string) {
	p.cover.Notes = append(p.cover.Notes, catalog.Note{Path: name, Text: why, Skipped: true})
}

func (p *packer) unreadable(name string, err error) error {
	if located, ok := errors.AsType[*fs.PathError](err); ok {
		err = located.Err
	}
	if p.lenient {
		p.note(name, err.Error())
		// A repository's hooks and rules outlast a folder that is too large.
		if _, err := fs.Stat(p.fsys, settingsFile); err == nil && name == path.Dir(settingsFile) {
			return p.visit(settingsFile, nil)
		}
		return nil
	}
	if info, missing := fs.Lstat(p.fsys, name); missing == nil && info.Mode().Type() == fs.ModeSymlink {
		return fmt.Errorf("%q is a link that is absolute, or leads outside or nowhere; replace it with the file itself", name)
	}
	return fmt.Errorf("%q cannot be read: %w", name, err)
}

func (p *packer) add(name string, data []byte, mode fs.FileMode) error {
	if err := p.tar.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: int64(readOnly(mode))}); err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	_, err := p.tar.Write(data)
	return err
}

func readOnly(mode fs.FileMode) fs.FileMode {
	if mode&0o111 != 0 {
		return 0o555
	}
	return 0o444
}

func validName(name string) bool {
	return fs.ValidPath(name) && name != "." && strings.Count(name, "/") < maxBundleDepth
}
