package agentworker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
)

// notify tells the thread.
func (r *run) notify(text string) { r.post(wire.Post{Notice: &wire.Notice{Text: text}}) }

func (r *run) notifyOfProblem(text string) {
	r.post(wire.Post{Notice: &wire.Notice{Text: text, Problem: true}})
}

// warn tells both the thread and the model.
func (r *run) warn(text string) {
	r.notifyOfProblem(text)
	r.remind(text)
}

// whisper tells a request's sender, and nobody else, why it did nothing.
func (r *run) whisper(req wire.Request, text string) {
	r.post(wire.Post{Thread: req.Thread, Private: wire.Private{Text: text, Problem: true}.Answering(req)})
}

// answer replies where the request was made: in the thread, or else privately.
// What a press in the console did is for the thread to know, as with one in chat.
func (r *run) answer(req wire.Request, text string) {
	post := wire.Post{Thread: req.Thread}
	if req.Thread.ID == "" || req.ReplyTo == wire.ViaConsole && req.Press == nil {
		post.Private = wire.Private{Text: text}.Answering(req)
	} else {
		post.Notice = &wire.Notice{Request: req.ID, Text: text}
	}
	r.post(post)
}

// confide answers a request's sender alone. A platform that cannot reach them
// may show the heading in public.
func (r *run) confide(req wire.Request, heading string, lines []string) {
	r.post(wire.Post{Thread: req.Thread, Private: wire.Private{Text: heading + "\n" + strings.Join(lines, "\n")}.Answering(req)})
}

// mistake is an error that is told to whoever asked. Any other means that a
// server is away.
type mistake struct{ error }

// whisperMistake tells a request's sender of a mistake, and passes any other error on.
func (r *run) whisperMistake(req wire.Request, err error) error {
	if !errors.As(err, new(mistake)) {
		return err
	}
	r.whisper(req, sentence(err))
	return nil
}

// textFile stores a text so that it can be posted.
func (r *run) textFile(ctx context.Context, name, text string) (*wire.File, error) {
	file := &wire.File{Name: name, MediaType: "text/plain", Size: int64(len(text)), Blob: r.hold.Session + "/" + newID()}
	if err := r.Bus.PutBlob(ctx, file.Blob, strings.NewReader(text)); err != nil {
		return nil, err
	}
	return file, nil
}

// remind saves something for the model's next request.
func (r *run) remind(text string) { r.noteVerbatim(prompt.Reminder(text)) }

func (r *run) noteVerbatim(text string) { r.record(session.Event{Noted: &text}) }

// shelve keeps news for the model's next request, and starts no turn for it.
func (r *run) shelve(news string) { r.record(session.Event{Shelved: &news}) }

// keepOutput stores a text where the thread's models can read it, and gives its name.
func (r *run) keepOutput(ctx context.Context, text string) (string, error) {
	return (&tools.Env{Session: session.Root(r.hold.Session), Blobs: r.Bus}).Keep(ctx, text)
}

// sentence dresses an error's text for chat.
func sentence(err error) string {
	text := strings.TrimSpace(err.Error())
	if first, _, _ := strings.Cut(text, " "); !strings.ContainsAny(first, "/:._\"") && first != "" && first[0] < 0x80 {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

func countFiles(n int) string {
	if n == 1 {
		return "1 file"
	}
	return fmt.Sprintf("%d files", n)
}

// nameSome quotes the first few names, which come from commands, and counts the rest.
func nameSome(names []string, more int) string {
	const few = 30
	var quoted []string
	for _, name := range names[:min(len(names), few)] {
		quoted = append(quoted, strconv.Quote(prompt.Clip(name, 200)))
	}
	if more += len(names) - len(quoted); more > 0 {
		quoted = append(quoted, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(quoted, ", ")
}

func roughly(d time.Duration) string {
	if d < 2*time.Hour {
		return fmt.Sprintf("%.0f minutes", d.Minutes())
	}
	return fmt.Sprintf("%.0f hours", d.Hours())
}
