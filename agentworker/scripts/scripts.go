// Package scripts deals with the workspace files that a command executes, so
// that what runs is what an approver was shown.
package scripts

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"syscall"
	"unicode/utf8"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/redact"
)

// maxScriptBytes is how much of one command's scripts a card or the judge is shown.
const maxScriptBytes = 16 << 10

// Show gives the workspace files that a command executes as a card shows
// them, and writes all of their content to hash. One reading serves both, so
// that what is approved is what was shown.
func Show(hash io.Writer, dir string, names []string, unreadable func(string) bool, secrets *redact.Redactor) (scripts []wire.Script) {
	room := maxScriptBytes
	for _, name := range names {
		start, size, ok := Read(hash, dir, name, room)
		fmt.Fprintf(hash, "%q %d %t", name, size, ok)
		script := wire.Script{Name: name}
		switch {
		case !ok:
			script.Unseen = "it is not a readable file now"
		case unreadable(name):
			script.Unseen = "a rule keeps it from being read"
		case size > int64(room):
			script.Unseen = fmt.Sprintf("it is too long (%d bytes)", size)
		case !utf8.Valid(start) || bytes.IndexByte(start, 0) >= 0:
			script.Unseen = "it is not text"
		default:
			script.Text, room = secrets.String(string(start)), room-len(start)
		}
		scripts = append(scripts, script)
	}
	return scripts
}

// Read copies a regular file in the workspace, and keeps its first bytes.
func Read(to io.Writer, dir, name string, keep int) (start []byte, size int64, ok bool) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, 0, false
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not hang the session
	if err != nil {
		return nil, 0, false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, 0, false
	}
	if start, err = io.ReadAll(io.LimitReader(file, int64(keep))); err == nil {
		size, err = io.Copy(to, io.MultiReader(bytes.NewReader(start), file))
	}
	return start, size, err == nil
}

// Texts gives scripts by name. It is not ok if one could not be shown.
func Texts(scripts []wire.Script) (texts map[string]string, ok bool) {
	texts = map[string]string{}
	for _, script := range scripts {
		if script.Unseen != "" {
			return nil, false
		}
		texts[script.Name] = script.Text
	}
	return texts, true
}
