package workspace

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"io"
	"path"
	"slices"
	"strings"
)

// maxRefs bounds the loose refs that are read.
const maxRefs = 2000

// isPushed reports whether a clone certainly holds nothing of its own: every
// branch is where a remote's is or where it started, there is no stash, and the
// files are those of HEAD. In doubt it says no.
func isPushed(dir string, files tree, tips []string) bool {
	refs := readRefs(dir, files)
	elsewhere := map[string]bool{}
	for _, id := range tips {
		elsewhere[id] = true
	}
	for name, id := range refs {
		elsewhere[id] = elsewhere[id] || strings.HasPrefix(name, "refs/remotes/")
	}
	for name, id := range refs {
		if isOwnRef(name) && !elsewhere[id] {
			return false
		}
	}
	committed, ok := treeOfCommit(dir, refs["HEAD"])
	return ok && committed == files.gitID()
}

// readRefs gives what a clone's refs and HEAD name, or nil if it cannot tell.
func readRefs(dir string, files tree) map[string]string {
	read := func(name string) string {
		data, _ := readInside(dir, ".git/"+name, maxIndexBytes)
		return strings.TrimSpace(string(data))
	}
	if files[".git/HEAD"].Kind != regular {
		return nil
	}
	refs := map[string]string{}
	loose := files.namesOf(func(name string, e entry) bool { return e.Kind == regular && strings.HasPrefix(name, ".git/refs/") })
	if len(loose) > maxRefs {
		return nil
	}
	for line := range strings.Lines(read("packed-refs")) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs[name] = id
	}
	for _, name := range loose {
		name = strings.TrimPrefix(name, ".git/")
		refs[name] = read(name)
	}
	refs["HEAD"] = read("HEAD")
	if branch, ok := strings.CutPrefix(refs["HEAD"], "ref: "); ok {
		refs["HEAD"] = refs[branch]
	}
	return refs
}

// treeOfCommit finds only loose commits, which are those made in the workspace.
func treeOfCommit(dir, commit string) (id digest, ok bool) {
	if len(commit) != 2*len(id) {
		return id, false
	}
	data, _ := readInside(dir, ".git/objects/"+commit[:2]+"/"+commit[2:], 4096)
	object, err := zlib.NewReader(bytes.NewReader(data))
	if err != nil {
		return id, false
	}
	start, _ := io.ReadAll(io.LimitReader(object, 100))
	_, text, found := bytes.Cut(start, []byte("\x00tree "))
	if !found || len(text) < 2*len(id) {
		return id, false
	}
	_, err = hex.Decode(id[:], text[:2*len(id)])
	return id, err == nil
}

// gitID is the id of the tree that committing all of these files would make.
func (t tree) gitID() digest {
	inside := map[string][]string{}
	for name, e := range t {
		if _, git := inGit(name); git || e.leftOut() {
			continue
		}
		parent := path.Dir(name)
		if e.Kind == directory {
			name += "/" // as git sorts it
		}
		inside[parent] = append(inside[parent], name)
	}
	var idOf func(dir string) (id digest, empty bool)
	idOf = func(dir string) (digest, bool) {
		var object []byte
		slices.Sort(inside[dir])
		for _, name := range inside[dir] {
			name = strings.TrimSuffix(name, "/")
			e, empty := t[name], false
			switch e.Kind {
			case directory:
				e.Digest, empty = idOf(name)
			case symlink:
				e.Digest = objectID("blob", []byte(e.Target))
			}
			if !empty {
				object = append(append(object, e.gitMode()+" "+path.Base(name)+"\x00"...), e.Digest[:]...)
			}
		}
		return objectID("tree", object), len(object) == 0
	}
	id, _ := idOf(".")
	return id
}

func (e entry) gitMode() string {
	switch {
	case e.Kind == directory:
		return "40000"
	case e.Kind == symlink:
		return "120000"
	case e.Perm&0o100 != 0:
		return "100755"
	}
	return "100644"
}
