package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

// recheck is how long a lost hint can delay a post.
const recheck = 2 * time.Second

// stream sends one thread's posts and previews to one client.
type stream struct {
	store   storage.Store
	session string
	reader  string // the caller's id
	after   int64
	until   string // the request whose outcome ends the stream, if any
	views   bool
	preview preview
	w       http.ResponseWriter
}

func (s *Server) events(w http.ResponseWriter, r *http.Request, caller wire.Person) error {
	thread, err := threadOf(caller, r.PathValue("thread"))
	if err != nil {
		return err
	}
	query := r.URL.Query()
	after, err := position(cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("after")))
	if err != nil {
		return err
	}
	st := &stream{store: s.deps.Store, session: thread.Session(), reader: caller.ID, after: after, until: query.Get("until"), views: query.Get("view") == "html", w: w}
	hints := make(chan struct{}, 1)
	stop, err := s.deps.Bus.Watch(st.session, func(live wire.Live) {
		st.preview.add(live)
		select {
		case hints <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return err
	}
	defer stop()

	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	// The client reconnects whatever the cause, and the status has been sent.
	if err := s.follow(r, st, hints); err != nil {
		s.deps.Log.Debug("event stream ended", "session", st.session, "error", err)
	}
	return nil
}

func (s *Server) follow(r *http.Request, st *stream, hints <-chan struct{}) error {
	ctx := r.Context()
	if err := st.sendPosts(ctx); err != nil {
		return err
	}
	if err := st.send(Event{Ready: true}); err != nil {
		return err
	}
	poll, beat := time.NewTicker(recheck), time.NewTicker(Heartbeat)
	defer poll.Stop()
	defer beat.Stop()
	var paused <-chan time.Time // set while previews are held back
	for {
		if err := http.NewResponseController(st.w).Flush(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.closing:
			return nil
		case <-beat.C:
			if _, err := s.identify(r); err != nil {
				return err
			}
			if err := st.write(":\n\n"); err != nil {
				return err
			}
		case <-paused:
			paused = nil
		case <-poll.C:
		case <-hints:
		}
		var d draft
		if paused == nil {
			d = st.preview.draft()
		}
		if err := st.sendPosts(ctx); err != nil {
			return err
		}
		if st.preview.offer(d) {
			if err := st.send(Event{Preview: d.text}); err != nil {
				return err
			}
			// Each preview repeats the whole text, so longer ones go less often.
			paused = time.After(max(40*time.Millisecond, time.Duration(len(d.text))*5*time.Microsecond))
		}
	}
}

func (st *stream) sendPosts(ctx context.Context) error {
	for {
		entries, err := st.store.Read(ctx, st.session, st.after, true)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			post := decodePost(entry)
			st.preview.saw(post)
			if st.mayRead(post) {
				if err := st.send(Event{Seq: entry.Seq, Post: post}); err != nil {
					return err
				}
			}
			if st.after = entry.Seq; st.until != "" && concludes(post, st.until) {
				return errConcluded
			}
		}
		if len(entries) < storage.Page {
			return nil
		}
	}
}

// mayRead keeps from a token what the operator, who can write in its threads, is told there in private.
// The console's answers are for it alone.
func (st *stream) mayRead(post *wire.Post) bool {
	p := post.Private
	return p == nil || p.ReplyTo != wire.ViaConsole && (st.reader == wire.Operator || st.reader == p.To.ID)
}

var errConcluded = errors.New("the request has its outcome")

// concludes tells the last post about a request: the end of its turn, or the answer to a command.
func concludes(post *wire.Post, request string) bool {
	return post.Progress != nil && post.Progress.Phase.Ended() && slices.Contains(post.Progress.Requests, request) ||
		post.Notice != nil && post.Notice.Request == request || post.Private != nil && post.Private.Request == request ||
		post.Question != nil && post.Question.Request == request
}

// decodePost turns a damaged entry into a notice, so that it does not hide the rest of its thread.
func decodePost(entry storage.Entry) *wire.Post {
	var post wire.Post
	if err := json.Unmarshal(entry.Data, &post); err != nil {
		return &wire.Post{Notice: &wire.Notice{Problem: true, Text: fmt.Sprintf("Entry %d of this thread cannot be read: %v", entry.Seq, err)}}
	}
	return &post
}

func (st *stream) send(event Event) error {
	if st.views && !event.Ready {
		post := event.Post
		if post == nil {
			post = &wire.Post{Answer: &wire.Answer{Markdown: event.Preview}}
		}
		event.View = htmlView(*post)
	}
	data, err := json.Marshal(event)
	if err != nil {
		return err
	}
	id := ""
	if event.Seq != 0 {
		id = fmt.Sprintf("id: %d\n", event.Seq)
	}
	return st.write(id + "data: " + string(data) + "\n\n")
}

func (st *stream) write(text string) error {
	_ = http.NewResponseController(st.w).SetWriteDeadline(time.Now().Add(ioTimeout))
	_, err := fmt.Fprint(st.w, text)
	return err
}

// htmlBlock is the one kind of block that the page does not insert as text.
const htmlBlock bot.BlockKind = "html"

func htmlView(post wire.Post) *bot.View {
	view := bot.ViewOf(post)
	for i, block := range view.Blocks {
		if block.Kind == bot.Markdown {
			view.Blocks[i] = bot.Block{Kind: htmlBlock, Text: toHTML(block.Text)}
		}
	}
	return &view
}
