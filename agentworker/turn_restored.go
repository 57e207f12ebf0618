package agentworker

import (
	"errors"
	"fmt"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
)

const mayHaveRun = "This was asked for before Wilco was restored from a backup, so it may have been done already."

var errPressedBeforeRestore = errors.New("that press is from before Wilco was restored from a backup, so it may have been acted on already; press again if it is still wanted")

// noteRestore tells a session, before anything else, that what followed the
// backup is forgotten. A restore cannot know whether anything did.
func (r *run) noteRestore() {
	if r.state.Restored.Equal(r.Restore.Ended) {
		return
	}
	granted, mode := len(r.state.Grants) > 0, r.mode()
	r.record(session.Event{Restored: &r.Restore.Ended})
	if r.state.Thread.Platform == "" {
		return
	}
	text := fmt.Sprintf("Wilco was restored from a backup made %s. I know nothing of what happened here after that, changes of mode and grants included.", r.Restore.When())
	r.remind(text + " Work that looks unfinished may have been done, so check before you repeat it.")
	notice := wire.Notice{Text: text}
	if granted {
		notice.Text += " This thread's grants are void."
	}
	if now := r.mode(); !r.isChild() && now != mode {
		notice.Text += fmt.Sprintf(" The mode is back to %s.", now)
	}
	if t := r.state.Turn; t != nil {
		notice.Text += " This turn goes on, but asks before each change, since that may have been made already."
		if t.Card != nil {
			notice.Text += " The waiting card needs its approvals afresh. If it has no buttons, it was decided since: say what to do next."
		}
	}
	if !r.isChild() || r.state.Turn != nil && r.state.Turn.Card != nil {
		r.post(wire.Post{Notice: &notice})
	}
}

// noteExpiry tells whoever writes first in a thread whose log was removed.
func (r *run) noteExpiry(thread wire.Thread) {
	if r.state.Expired {
		const text = "This thread was idle for so long that its history, files and grants were removed. I am starting afresh."
		r.post(wire.Post{Thread: thread, Notice: &wire.Notice{Text: text}})
		r.remind(text)
	}
}

// pressedBeforeRestore tells an approval that the forgotten past may have spent.
func (r *run) pressedBeforeRestore(req wire.Request) bool {
	return (req.Press.Action == wire.Approve || req.Press.Action == wire.Grant) && req.At.Before(r.state.Restored)
}
