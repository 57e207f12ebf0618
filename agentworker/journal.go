package agentworker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/usage"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

// journal is a session's state, and the writes that will bring the store level
// with it. Nothing may take effect until they are committed.
type journal struct {
	state  session.State
	length int64 // of the stored log
	bytes  int
	last   []byte // its newest entry
	flow   *flow  // nil unless the session is a workflow that this worker has run

	batch   storage.Batch
	records []audit.Record // committed with the batch
	posted  bool           // the batch holds a post
	broken  error          // the first failure to record; the journal is then useless

	see func(session.Event) // shown each event that is read; may be nil

	shown wire.Progress // the last progress that was posted

	charged usage.Receipt // for the last model request

	// talk holds the first talked messages of epoch number talkEpoch, encoded.
	talk              model.Conversation
	talked, talkEpoch int
}

// load folds the log, or only its tail if a fold is still at hand.
func (r *run) load(ctx context.Context, current bool) error {
	if current && (r.hold.Resumed || r.length == r.hold.Length) { // expiry takes no lease
		return nil
	}
	if r.journal != nil && r.length > 0 { // it must still end in the same log
		entries, err := r.Store.Read(ctx, r.hold.Session, r.length-1, false)
		if err != nil {
			return err
		} else if len(entries) > 0 && bytes.Equal(entries[0].Data, r.last) {
			return r.foldRest(ctx, r.Store, r.hold.Session, entries[1:], len(entries) == storage.Page, wholeLog)
		}
	}
	r.closeFlow()
	r.journal = &journal{}
	// Only a new lease vouches for the length: under an old one the log has grown.
	return r.foldRest(ctx, r.Store, r.hold.Session, nil, r.hold.Length > 0 || r.hold.Resumed, wholeLog)
}

// replay folds the first entries of another session's log, and shows each event
// to see, which may be nil.
func (w *Worker) replay(ctx context.Context, id string, length int64, see func(session.Event)) (*session.State, error) {
	j := journal{see: see}
	if err := j.foldRest(ctx, w.Store, id, nil, true, length); err != nil {
		return nil, fmt.Errorf("reading %s: %w", id, err)
	}
	return &j.state, nil
}

// wholeLog is a length that no log reaches.
const wholeLog = math.MaxInt64

// foldRest folds the entries that were read, and any more, up to a length.
func (j *journal) foldRest(ctx context.Context, store storage.Sessions, id string, entries []storage.Entry, more bool, length int64) (err error) {
	for {
		for _, entry := range entries {
			if entry.Seq > length {
				return nil
			} else if err := j.fold(entry); err != nil {
				return fmt.Errorf("entry %d: %w", entry.Seq, err)
			}
		}
		if !more {
			return nil
		} else if entries, err = store.Read(ctx, id, j.length, false); err != nil {
			return err
		}
		more = len(entries) == storage.Page
	}
}

func (j *journal) fold(entry storage.Entry) error {
	j.length, j.bytes, j.last = entry.Seq, j.bytes+len(entry.Data), entry.Data
	if entry.Post {
		return nil
	}
	var event session.Event
	if err := json.Unmarshal(entry.Data, &event); err != nil {
		return err
	}
	if j.see != nil {
		j.see(event)
	}
	return j.state.Apply(event)
}

// record is the only way that the state changes. It folds the event as it will
// be stored, so a secret reaches neither the log nor the model nor the audit.
func (r *run) record(event session.Event) {
	event.At = time.Now()
	data, err := json.Marshal(event)
	if clean, changed := r.Redact.JSON(data); changed {
		event = session.Event{}
		if err = json.Unmarshal(clean, &event); event.Replied != nil {
			event.Replied.Message.Native = nil // its signature no longer holds
		}
		data, _ = json.Marshal(event) // it has just been decoded
	}
	r.auditEvent(event)
	r.observe(event)
	r.broken = errors.Join(r.broken, err, r.state.Apply(event))
	r.append(storage.Entry{Data: data})
	if event.Intended != nil {
		r.batch.Sync = true
	}
	if event.Replied != nil || event.Ended != nil {
		r.note.Sound = r.hold.Generation
	}
}

// post goes to the session's own thread unless it has an address.
func (r *run) post(post wire.Post) {
	if post.Thread.Platform == "" {
		post.Thread = r.state.Thread
	}
	if post.Private != nil && post.Private.ReplyTo == wire.ViaConsole {
		post.Thread = wire.Thread{Platform: wire.Web} // which no bot delivers to
	}
	if r.isChild() {
		r.passUp(post)
		return
	}
	post.At = time.Now()
	data, err := json.Marshal(post)
	data, _ = r.Redact.JSON(data)
	r.broken = errors.Join(r.broken, err)
	r.append(storage.Entry{Post: true, Data: data})
	r.posted = true
	// The web reads the log for itself.
	if lane := post.Thread.Platform.Lane(); post.Thread.Platform != wire.Web && !slices.Contains(r.batch.Wake, lane) {
		r.batch.Wake = append(r.batch.Wake, lane)
	}
}

func (j *journal) append(entry storage.Entry) {
	j.batch.Entries = append(j.batch.Entries, entry)
	j.bytes, j.last = j.bytes+len(entry.Data), entry.Data
}

// commit makes what was recorded take effect.
func (r *run) commit(ctx context.Context) error {
	r.shareBounds()
	r.postProgress()
	if err := r.store(ctx); err != nil {
		return err
	}
	return r.emptyOutbox(ctx)
}

// store writes what was recorded, with its audit records, and removes the inbox
// items behind it, as one fenced write.
func (r *run) store(ctx context.Context) error {
	r.note.Thread = cmp.Or(r.state.Thread, r.note.Thread)
	if note := r.note.encode(); !bytes.Equal(note, r.hold.Note) {
		r.batch.Note = note
	}
	if r.broken != nil || (len(r.batch.Entries) == 0 && r.batch.Note == nil) {
		return r.broken
	}
	r.batch.At = r.length
	r.broken = r.Trail.Commit(ctx, r.hold.Session, r.records, func(links storage.Links) error {
		r.batch.Audit = links
		return r.hold.Commit(ctx, r.batch)
	})
	if r.broken != nil {
		return r.broken
	}
	r.length += int64(len(r.batch.Entries))
	if r.posted {
		r.Bus.Hint(r.hold.Session, wire.Live{})
	}
	r.batch, r.records, r.posted = storage.Batch{}, nil, false
	return nil
}
