package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/storage"
)

const (
	threadIndex = "web-threads"
	threadPage  = 50
)

var (
	threadID  = lazyre.New(`^[A-Za-z0-9_-]{1,64}$`)
	requestID = lazyre.New(`^web-[a-z0-9-]{16,60}$`)

	chatChannel = wire.Thread{Platform: wire.Web, Channel: "chat"}
	operator    = wire.Person{ID: wire.Operator, Name: "Operator", Standing: wire.Member}
	errTooLong  = refusal{http.StatusRequestEntityTooLarge,
		"That is larger than " + strconv.Itoa(dispatcher.MaxRequestBytes>>10) + " KiB. Send it in parts."}
	errNoFile = refusal{http.StatusNotFound, "That file is not in the store. Ask Wilco for it again."}
)

// CheckThread says what is wrong with a thread's id, if anything.
func CheckThread(id string) error {
	if !threadID.MatchString(id) {
		return refusal{http.StatusBadRequest, "a thread's id is 1 to 64 letters, digits, hyphens or underscores"}
	}
	return nil
}

// threadOf keeps a named token to threads whose ids start with its name, which holds no underscore.
func threadOf(caller wire.Person, id string) (wire.Thread, error) {
	thread := chatChannel
	if thread.ID = id; caller.Platform() == wire.Token {
		own := strings.Replace(caller.ID, ":", "-", 1) + "_"
		thread.ID = own + strings.TrimPrefix(id, own)
	}
	return thread, CheckThread(thread.ID)
}

// threadFor names a new thread after its first request, so that a repeat starts no second one.
func threadFor(request string) string { return fmt.Sprintf("%.10x", sha256.Sum256([]byte(request))) }

func (send Send) check() error {
	switch {
	case !requestID.MatchString(send.ID):
		return errors.New("a request's id is web- and then a UUID")
	case (send.Press == nil) == (strings.TrimSpace(send.Text) == ""):
		return errors.New("a request has either text or a press")
	case send.Press == nil:
		return nil
	}
	// A menu may choose more options than a button's id has room for.
	button := wire.Press{Action: send.Press.Action, Target: send.Press.Target}
	decoded, err := bot.DecodePress(bot.EncodePress(button))
	if err != nil || decoded.Target != button.Target || slices.ContainsFunc(send.Press.Options, func(i int) bool { return i < 0 }) {
		return errors.New("that press is not one of Wilco's buttons")
	}
	return nil
}

func (s *Server) submit(w http.ResponseWriter, r *http.Request, caller wire.Person) error {
	send, err := readJSON[Send](w, r, dispatcher.MaxRequestBytes)
	if err != nil {
		return err
	}
	return s.accept(w, r, caller, send)
}

func (s *Server) stop(w http.ResponseWriter, r *http.Request, caller wire.Person) error {
	return s.accept(w, r, caller, Send{Text: "/" + string(wire.Stop)})
}

func (s *Server) accept(w http.ResponseWriter, r *http.Request, caller wire.Person, send Send) error {
	send.ID = cmp.Or(send.ID, NewRequestID())
	thread, err := threadOf(caller, cmp.Or(r.PathValue("thread"), threadFor(send.ID)))
	if err != nil {
		return err
	}
	if err := send.check(); err != nil {
		return refusal{http.StatusBadRequest, err.Error()}
	}
	// A client that hangs up must not leave a thread running but unlisted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 10*time.Second)
	defer cancel()
	request := wire.Request{ID: send.ID, At: time.Now(), Thread: thread, From: caller, Text: send.Text, Press: send.Press}
	if request.IsVote() && caller.Platform() == wire.Token {
		if request.From, err = s.describeToken(ctx, caller.ID, true); err != nil {
			return err
		}
	}
	err = s.deps.Bus.Submit(ctx, bot.Parsed(request, false))
	if errors.Is(err, dispatcher.ErrTooLarge) {
		return errTooLong
	}
	if err == nil && send.Press == nil {
		err = s.remember(ctx, request, cmp.Or(send.Title, send.Text))
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusAccepted)
	return writeJSON(w, Accepted{Thread: thread.ID, Request: send.ID})
}

// Start gives a schedule's firing a thread. It may be repeated.
func (s *Server) Start(ctx context.Context, request wire.Request) (err error) {
	if request.Thread, err = threadOf(request.From, threadFor(request.ID)); err != nil {
		return err
	} else if err := s.deps.Bus.Submit(ctx, request); err != nil {
		return err
	}
	return s.remember(ctx, request, "Scheduled: "+request.Text)
}

func titleKey(thread string) string { return "web-title:" + thread }

// remember moves a thread to the top of the list. Its first words are its title.
func (s *Server) remember(ctx context.Context, request wire.Request, words string) error {
	title := bot.Clip(strings.Join(strings.Fields(words), " "), 80)
	err := s.deps.Store.Swap(ctx, titleKey(request.Thread.ID), 0, []byte(title), 0)
	if err != nil && !errors.Is(err, storage.ErrConflict) {
		return err
	}
	return s.deps.Store.Index(ctx, threadIndex, storage.Member{Name: request.Thread.ID, At: request.At})
}

// Forget takes a session off the list of threads, if it is the web chat's.
func Forget(ctx context.Context, records storage.Records, session string) error {
	id, ours := strings.CutPrefix(session, chatChannel.Session())
	if !ours {
		return nil
	}
	title, err := records.Get(ctx, titleKey(id))
	if err != nil {
		return err
	}
	return errors.Join(records.Unindex(ctx, threadIndex, id), records.Swap(ctx, titleKey(id), title.Version, nil, -1))
}

type listedThread struct {
	ID    string    `json:"id"`
	Title string    `json:"title"`
	At    time.Time `json:"at"`
}

type threadList struct {
	Threads []listedThread `json:"threads"`
	More    bool           `json:"more"`
}

func (s *Server) listThreads(w http.ResponseWriter, r *http.Request) error {
	offset, err := position(r.URL.Query().Get("offset"))
	if err != nil {
		return err
	}
	members, err := s.deps.Store.List(r.Context(), threadIndex, int(offset), threadPage+1)
	if err != nil {
		return err
	}
	list := threadList{Threads: []listedThread{}, More: len(members) > threadPage}
	for _, member := range members[:min(len(members), threadPage)] {
		title, err := s.deps.Store.Get(r.Context(), titleKey(member.Name))
		if err != nil {
			return err
		}
		list.Threads = append(list.Threads, listedThread{member.Name, string(title.Data), member.At})
	}
	return writeJSON(w, list)
}

// position reads an offset into a list or a log. None means the start.
func position(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, refusal{http.StatusBadRequest, "a position is a whole number"}
	}
	return int64(n), nil
}

// download serves the file of one post, so that no other blob can be named.
func (s *Server) download(w http.ResponseWriter, r *http.Request, caller wire.Person) error {
	thread, err := threadOf(caller, r.PathValue("thread"))
	if err != nil {
		return err
	}
	return s.serveFile(w, r, thread.Session(), r.PathValue("seq"))
}

// postAt gives an empty post if there is none at the position.
func (s *Server) postAt(ctx context.Context, session string, seq int64) (wire.Post, error) {
	entries, err := s.deps.Store.Read(ctx, session, max(seq-1, 0), true)
	if err != nil || len(entries) == 0 || entries[0].Seq != seq {
		return wire.Post{}, err
	}
	return *decodePost(entries[0]), nil
}

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request, session, at string) error {
	seq, err := position(at)
	if err != nil {
		return err
	}
	post, err := s.postAt(r.Context(), session, seq)
	if err != nil {
		return err
	}
	file := bot.ViewOf(post).File
	if file == nil || file.Blob == "" {
		return errNoFile
	}
	blob, err := s.deps.Bus.OpenBlob(r.Context(), file.Blob)
	if errors.Is(err, fs.ErrNotExist) {
		return errNoFile
	} else if err != nil {
		return err
	}
	defer blob.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	if _, err := io.Copy(w, blob); err != nil {
		panic(http.ErrAbortHandler) // so that half a file does not pass for a whole one
	}
	return nil
}
