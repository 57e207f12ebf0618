package library

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"pgregory.net/rapid"

	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/internal/folder"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scratch may be left with read-only folders.
func scratch(t testing.TB) string {
	dir := t.TempDir()
	t.Cleanup(func() { _ = folder.Remove(dir) })
	return dir
}

// write makes a link of a text that starts with "->".
func write(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(text), 0o644))
		}
	}
	return dir
}

func TestABundleDependsOnlyOnNamesContentsAndExecutableBits(t *testing.T) {
	top := scratch(t)
	names := rapid.StringMatching(`((a|a\.|a-|ü|[b]{120})/){0,3}(f|a0|g h|\.x|é\\n)`)
	rapid.Check(t, func(t *rapid.T) {
		one, other := fstest.MapFS{}, fstest.MapFS{"empty": {Mode: fs.ModeDir}}
		for name, data := range rapid.MapOfN(names, rapid.SliceOf(rapid.Byte()), 0, 5).Draw(t, "files") {
			run := rapid.SampledFrom([]fs.FileMode{0, 0o100}).Draw(t, "executable")
			one[name] = &fstest.MapFile{Data: data, Mode: 0o600 | run}
			other[name] = &fstest.MapFile{Data: data, Mode: 0o666 | fs.ModeSetuid | run, ModTime: time.Now()}
		}
		bundle, err := (&packer{fsys: one}).pack()
		again, _ := (&packer{fsys: other}).pack()
		if err != nil || !bytes.Equal(bundle, again) {
			t.Fatalf("equal folders gave different bundles: %v", err)
		}
		dir := filepath.Join(top, "bundle") // which holds the last one
		must(t, bundle.unpack(dir))
		if !holds(dir, bundle.Ref()) {
			t.Fatal("what was unpacked is not the bundle")
		}
		for name, file := range one {
			info, err := os.Stat(filepath.Join(dir, name))
			if data, _ := os.ReadFile(filepath.Join(dir, name)); err != nil || !bytes.Equal(data, file.Data) || info.Mode()&^0o155 != 0o400 || info.Mode()&0o100 != file.Mode&0o100 {
				t.Fatalf("%s came out as %v: %v", name, info, err)
			}
		}
	})
}

func archiveOf(headers ...tar.Header) Bundle {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, header := range headers {
		_ = archive.WriteHeader(&header)
	}
	_ = archive.Close()
	return out.Bytes()
}

func FuzzNothingIsUnpackedOutsideOrInPart(f *testing.F) {
	fine := tar.Header{Name: "fine"}
	for _, header := range []tar.Header{
		{Name: "../out"}, {Name: "/out"}, {Name: "a/../../out"}, fine, {Name: "fine/below"}, {Name: "huge", Size: 1 << 40},
		{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "hard", Typeflag: tar.TypeLink, Linkname: "../out"}, {Name: "pipe", Typeflag: tar.TypeFifo},
	} {
		bundle := archiveOf(fine, header)
		if bundle.unpack(filepath.Join(scratch(f), "bundle")) == nil {
			f.Errorf("%+v was unpacked", header)
		}
		f.Add([]byte(bundle))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		top := scratch(t)
		err := Bundle(data).unpack(filepath.Join(top, "bundle"))
		if left, _ := os.ReadDir(top); err != nil && len(left) > 0 || len(left) > 1 {
			t.Errorf("%v left %v", err, left)
		}
	})
}

func TestAFoldersLinksSecretsAndLimits(t *testing.T) {
	pack := func(files map[string]string) (Bundle, error) {
		top := write(t, t.TempDir(), map[string]string{"outside": "OUT", "market/shared.md": "SHARED", "market/.git/config": "SECRET", "market/p/data/token": "SECRET"})
		dir := write(t, filepath.Join(top, "market"), files)
		if _, big := files["p/big"]; big {
			must(t, os.Truncate(filepath.Join(dir, "p/big"), maxBundleBytes+1))
		}
		return tree{workspace.Exported{Dir: dir}, "p"}.pack(nil, []string{filepath.Join(dir, "p/data")})
	}
	bundle, err := pack(map[string]string{
		"p/a.md": "->../shared.md", "p/b": "->../.git/config", "p/.env": "SECRET", "p/.git/HEAD": "SECRET", "p/c": "->data/token",
		"p/d/loop": "->.", "p/" + coverFile: `{"entry":"SECRET"}`,
	})
	if text := string(bundle); err != nil || !strings.Contains(text, "SHARED") || strings.Contains(text, "SECRET") || strings.Count(text, `"skipped"`) != 5 {
		t.Errorf("%v: %q", err, strings.ReplaceAll(text, "\x00", ""))
	}
	for want, files := range map[string]map[string]string{
		`"up" is a link`:       {"p/up": "->../../outside"},
		`"absolute" is a link`: {"p/absolute": "->" + t.TempDir()},
		`"dangling" is a link`: {"p/dangling": "->nowhere"},
		"over 64 MiB":          {"p/big": ""},
		"32 folders deep":      {"p/" + strings.Repeat("d/", maxBundleDepth) + "f": ""},
	} {
		if _, err := pack(files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
