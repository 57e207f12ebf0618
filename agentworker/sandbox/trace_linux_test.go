package sandbox

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// A debugger needs no exception: any command can trace its own processes, and no others.
func TestBoxTracesOnlyItsOwn(t *testing.T) {
	f := open(t, Options{}).confined()
	f.needs("perl")
	f.start(t.Context(), "sleep 120 & echo $! > other; echo started; wait")
	seize := fmt.Sprintf(`seize() { perl -e 'print syscall(%d, %d, 0+$ARGV[0], 0, 0) == 0 ? "traced " : "refused "' $1; }; `, unix.SYS_PTRACE, unix.PTRACE_SEIZE)
	own := fmt.Sprintf(`perl -e '$child = fork or sleep 120; print syscall(%d, %d, $child, 0, 0) == 0 ? "traced " : "refused "; kill 9, $child'`, unix.SYS_PTRACE, unix.PTRACE_SEIZE)
	// In a namespace of its own, the other command's number may be that of a process here.
	other := `if grep -qs sleep /proc/$(cat other)/comm; then seize $(cat other); else printf 'refused '; fi`
	script := fmt.Sprintf(`%s%s; %s; seize %d; for thread in /proc/$PPID/task/*; do seize ${thread##*/}; done | tr ' ' '\n' | sort -u`, seize, own, other, os.Getpid())
	f.want(Command{Script: script}, "traced refused refused refused\n")
}
