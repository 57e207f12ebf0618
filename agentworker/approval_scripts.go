package agentworker

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"syscall"
	"unicode/utf8"

	"github.com/wilco/wilco/dispatcher/wire"
)

// maxScriptBytes is how much of one command's scripts a card or the judge is shown.
const maxScriptBytes = 16 << 10

// readScripts gives the workspace files that a command executes as a card shows
// them, and writes all of their content to hash. One reading serves both, so
// that what is approved is what was shown.
func (r *run) readScripts(hash io.Writer, names []string) (scripts []wire.Script) {
	room := maxScriptBytes
	for _, name := range names {
		start, size, ok := readWhole(hash, r.bench.Dir, name, room)
		fmt.Fprintf(hash, "%q %d %t", name, size, ok)
		script := wire.Script{Name: name}
		switch {
		case !ok:
			script.Unseen = "it is not a readable file now"
		case r.bench.policy.Unreadable(name):
			script.Unseen = "a rule keeps it from being read"
		case size > int64(room):
			script.Unseen = fmt.Sprintf("it is too long (%d bytes)", size)
		case !utf8.Valid(start) || bytes.IndexByte(start, 0) >= 0:
			script.Unseen = "it is not text"
		default:
			script.Text, room = r.Redact.String(string(start)), room-len(start)
		}
		scripts = append(scripts, script)
	}
	return scripts
}

// readWhole copies a regular file in the workspace, and keeps its first bytes.
func readWhole(to io.Writer, dir, name string, keep int) (start []byte, size int64, ok bool) {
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
