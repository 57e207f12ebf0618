package library

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/wilco/wilco/internal/folder"
)

// stagePrefix starts the name of a folder that is being filled or removed.
const stagePrefix = "partial-"

// each visits a bundle's files, and fails at anything that a packer would not write.
func (b Bundle) each(visit func(name string, mode fs.FileMode, content io.Reader) error) error {
	archive, size := tar.NewReader(bytes.NewReader(b)), int64(0)
	for files := 0; ; files++ {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the bundle is damaged: %w", err)
		case header.Typeflag != tar.TypeReg || !validName(header.Name):
			return fmt.Errorf("the bundle holds %q, which is not a file within it", header.Name)
		case files > maxBundleFiles || header.Size > maxBundleBytes-size:
			return errTooLarge
		}
		size += header.Size
		if err := visit(header.Name, readOnly(header.FileInfo().Mode()), archive); err != nil {
			return err
		}
	}
}

// unpack makes dir, read-only, so that it appears whole or not at all. Nothing
// is synced, as holds is asked before a folder's first use.
func (b Bundle) unpack(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	stage, err := os.MkdirTemp(filepath.Dir(dir), stagePrefix)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Remove(stage) }()
	if err := b.fill(stage); err != nil {
		return err
	}
	if err = os.Rename(stage, dir); !errors.Is(err, fs.ErrExist) {
		return err
	} else if holds(dir, b.Ref()) { // another process got there first
		return nil
	}
	if err := discard(dir); err != nil {
		return err
	}
	return os.Rename(stage, dir)
}

func (b Bundle) fill(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = b.each(func(name string, mode fs.FileMode, content io.Reader) error {
		if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
			return err
		}
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	})
	if err != nil {
		return err
	}
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = root.Chmod(name, 0o555)
		}
		return err
	})
}

// discard removes a folder so that nobody finds a part of it.
func discard(dir string) error {
	aside := filepath.Join(filepath.Dir(dir), stagePrefix+filepath.Base(dir))
	_ = folder.Remove(aside) // of a removal that was cut off
	if err := os.Rename(dir, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return folder.Remove(aside)
}

// holds reports whether a folder has exactly a bundle's files.
func holds(dir string, ref Ref) bool {
	p := packer{fsys: os.DirFS(dir)}
	p.out.Grow(min(ref.Size, maxBundleBytes))
	again, err := p.packWith(func() ([]byte, error) { return fs.ReadFile(p.fsys, coverFile) })
	return err == nil && again.Ref() == ref
}

func readCover(dir string) (c cover, err error) {
	text, err := os.ReadFile(filepath.Join(dir, coverFile))
	if err == nil {
		err = json.Unmarshal(text, &c)
	}
	if err == nil && c.Format != coverFormat {
		err = fmt.Errorf("the bundle is in format %d; upgrade this release", c.Format)
	}
	return c, err
}
