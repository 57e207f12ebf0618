package web

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

// Overview is what the console needs of sessions, whose logs a bot cannot read.
type Overview interface {
	// Threads gives a page of the threads that a person sees, newest first.
	Threads(ctx context.Context, shelf wire.Shelf, person string, sees wire.Sight, from wire.Bookmark) ([]wire.Listing, wire.Bookmark, error)
	// Waiting gives the cards that wait in the places that someone sees.
	Waiting(ctx context.Context, sees wire.Sight) (cards []wire.Logged, more bool, _ error)
	// Thread gives the thread of a session, if the person may read that session.
	// The three after it are only for such sessions.
	Thread(ctx context.Context, session, person string, sees wire.Sight) (wire.Listing, bool, error)
	Transcript(ctx context.Context, session, person string, after int64) (wire.Transcript, error)
	Tasks(ctx context.Context, thread, person string) ([]wire.Task, error)
	Runs(ctx context.Context, thread string) ([]wire.Logged, error)
	// Spending is one person's or, with none, everyone's.
	Spending(ctx context.Context, person string, month time.Time) (wire.Spending, error)
}

// errUnseen is the same whether or not the thread exists.
var errUnseen = refusal{http.StatusNotFound, "There is no such thread among those that you can see."}

func (s *Server) addConsole(mux *http.ServeMux) {
	mux.HandleFunc("GET /console", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, embedded, "page/console.html") })
	mux.Handle("GET /api/console/me", answering(s, (*viewer).me))
	mux.Handle("GET /api/console/waiting", answering(s, (*viewer).waiting))
	mux.Handle("GET /api/console/threads", answering(s, (*viewer).threads))
	mux.Handle("GET /api/console/transcript", answering(s, (*viewer).transcript))
	mux.Handle("GET /api/console/tasks", answering(s, (*viewer).tasks))
	mux.Handle("GET /api/console/workflows", answering(s, (*viewer).workflows))
	mux.Handle("GET /api/console/schedules", answering(s, (*viewer).schedules))
	mux.Handle("GET /api/console/audit", answering(s, (*viewer).audit))
	mux.Handle("GET /api/console/usage", answering(s, (*viewer).usage))
	mux.Handle("POST /api/console/press", answering(s, (*viewer).press))
	mux.Handle("POST /api/console/diff", answering(s, (*viewer).diff))
	mux.Handle("GET /api/console/file", s.open(func(w http.ResponseWriter, r *http.Request) error {
		v, err := s.viewerOf(w, r)
		if err != nil {
			return err
		}
		session, _, err := v.open()
		if err != nil {
			return err
		}
		return s.serveFile(w, r, session, r.FormValue("seq"))
	}))
}

// answering serves what a viewer's method gives, as JSON.
func answering[T any](s *Server, answer func(*viewer) (T, error)) http.Handler {
	return s.open(func(w http.ResponseWriter, r *http.Request) error {
		v, err := s.viewerOf(w, r)
		if err != nil {
			return err
		}
		body, err := answer(v)
		if err != nil {
			return err
		} else if v.unsure {
			w.Header().Set("Wilco-Unsure", "1")
		}
		return writeJSON(w, body)
	})
}

// bookmarkOf reads where the page before this one ended. None means the start.
func bookmarkOf[T any](r *http.Request) (from T, _ error) {
	if text := r.FormValue("from"); text != "" && json.Unmarshal([]byte(text), &from) != nil {
		return from, refusal{http.StatusBadRequest, "from takes the next of an earlier page"}
	}
	return from, nil
}

// shownThread is a listing as the page gets it.
type shownThread struct {
	Session string      `json:"session"`
	Where   string      `json:"where"`
	Title   string      `json:"title"`
	By      string      `json:"by"`
	Phase   wire.Phase  `json:"phase,omitempty"`
	At      time.Time   `json:"at"`
	Runs    []shownStep `json:"runs,omitempty"`
}

func (v *viewer) show(l wire.Listing) shownThread {
	return shownThread{Session: l.Thread.Session(), Where: v.where(l.Place), Title: bot.Visible(l.Title), By: bot.Visible(l.By), Phase: l.Phase, At: l.At}
}

// shownStep is a step with its post's view.
type shownStep struct {
	wire.Step
	View *bot.View `json:"view,omitempty"`
}

func showStep(step wire.Step) shownStep {
	shown := shownStep{Step: step}
	if post := step.Post; post != nil {
		shown.View = htmlView(*post)
		if post.Private != nil {
			post.Private.ReplyTo = "" // with which anyone could answer as Wilco
		}
	} else if call := step.Call; call != nil {
		call.Gist, call.Input = bot.Visible(call.Gist), bot.Visible(readable([]byte(call.Input)))
	}
	return shown
}

type threadsPage struct {
	Threads []shownThread `json:"threads"`
	Next    wire.Bookmark `json:"next"`
}

func (v *viewer) shelf(shelf wire.Shelf) (page threadsPage, _ error) {
	from, err := bookmarkOf[wire.Bookmark](v.r)
	if err != nil {
		return page, err
	}
	listings, next, err := v.config.Overview.Threads(v.r.Context(), shelf, v.ID, v.sees, from)
	for _, listing := range listings {
		page.Threads = append(page.Threads, v.show(listing))
	}
	page.Next = next
	return page, err
}

func (v *viewer) threads() (threadsPage, error) { return v.shelf(wire.AllThreads) }

func (v *viewer) workflows() (threadsPage, error) {
	page, err := v.shelf(wire.WorkflowThreads)
	for i, thread := range page.Threads {
		runs, err := v.config.Overview.Runs(v.r.Context(), thread.Session)
		if err != nil {
			return page, err
		}
		for _, run := range runs {
			page.Threads[i].Runs = append(page.Threads[i].Runs, showStep(wire.Step{Seq: run.Seq, Post: &run.Post}))
		}
	}
	return page, err
}

type waitingCard struct {
	shownStep
	Session string `json:"session"`
	Where   string `json:"where"`
	// Title is empty for a copy in an approvers' channel, whose thread they cannot open.
	Title string `json:"title,omitempty"`
}

type waitingPage struct {
	Cards []waitingCard `json:"cards"`
	More  bool          `json:"more"`
}

func (v *viewer) waiting() (page waitingPage, _ error) {
	cards, more, err := v.config.Overview.Waiting(v.r.Context(), v.sees)
	for _, card := range cards {
		thread, _, err := v.config.Overview.Thread(v.r.Context(), card.Session, v.ID, v.sees)
		if err != nil {
			return page, err
		}
		page.Cards = append(page.Cards, waitingCard{
			showStep(wire.Step{Seq: card.Seq, Post: &card.Post}), card.Session, v.where(placeOfCard(card.Post)), bot.Visible(thread.Title),
		})
	}
	page.More = more
	return page, err
}

func placeOfCard(post wire.Post) wire.Place {
	if len(post.Card.Requesters) == 0 {
		return wire.Place{Thread: post.Thread}
	}
	return wire.PlaceOf(post.Thread, post.Card.Requesters[0])
}

// open gives the session that the request names and its thread, if the viewer may read it.
func (v *viewer) open() (session string, _ wire.Listing, _ error) {
	session = v.r.FormValue("session")
	thread, ok, err := v.config.Overview.Thread(v.r.Context(), session, v.ID, v.sees)
	if err == nil && !ok {
		err = v.unseen()
	}
	return session, thread, err
}

type transcriptPage struct {
	Thread shownThread `json:"thread"`
	Steps  []shownStep `json:"steps"`
	After  int64       `json:"after"`
	More   bool        `json:"more"`
	Tasks  bool        `json:"tasks"`
}

func (v *viewer) transcript() (page transcriptPage, _ error) {
	session, thread, err := v.open()
	if err != nil {
		return page, err
	}
	after, err := position(v.r.FormValue("after"))
	if err != nil {
		return page, err
	}
	t, err := v.config.Overview.Transcript(v.r.Context(), session, v.ID, after)
	page = transcriptPage{Thread: v.show(thread), After: t.After, More: t.More, Tasks: t.Tasks}
	for _, step := range t.Steps {
		page.Steps = append(page.Steps, showStep(step))
	}
	return page, err
}

func (v *viewer) tasks() ([]wire.Task, error) {
	session, _, err := v.open()
	if err != nil {
		return nil, err
	}
	return v.config.Overview.Tasks(v.r.Context(), storage.ThreadOf(session), v.ID)
}
