package agentworker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/compact"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/agentworker/stream"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/dispatcher/wire"
)

// remarkBytes is the most that the model can say beside its calls before it
// counts as something that people should keep, not as narration.
const remarkBytes = 400

// tellModel adds the queued messages to the history, each under its author's name.
func (r *run) tellModel(ctx context.Context) error {
	if err := r.fetchGuide(ctx); err != nil || r.interrupted() {
		return err
	}
	messages := r.state.Messages()
	attached, err := r.saveAttachments(ctx, messages)
	if err != nil || r.interrupted() {
		return err
	}
	if t := r.state.Turn; t.Steps == 0 && t.Model != nil {
		r.fixPrefix(*t.Model)
	}
	var told session.Told
	var parts []string
	for _, heard := range messages {
		req := heard.Request
		told.Requests = append(told.Requests, req.ID)
		if len(r.state.History) == 0 {
			for _, quote := range req.Earlier {
				parts = append(parts, prompt.Earlier(quote))
			}
		}
		for _, quote := range req.Cited {
			parts = append(parts, prompt.Cited(quote))
		}
		parts = append(parts, asRead(heard))
		parts = append(parts, attached[req.ID].notes...)
		told.Message.Images = append(told.Message.Images, attached[req.ID].images...)
	}
	r.tell(ctx, told, parts)
	return nil
}

// tell puts the notes and any facts that have changed ahead of the given parts.
func (r *run) tell(ctx context.Context, told session.Told, parts []string) {
	told.Facts = prompt.Facts(time.Now(), r.mode(), r.settings().Workspace != "") + r.agentMenu() + r.skillMenu()
	ahead := slices.Concat(r.state.Shelved, r.state.Notes)
	if guide, known := r.guide(); !known {
		ahead = append(ahead, guide)
	}
	ahead = append(ahead, r.recall(ctx, &told)...)
	if told.Facts != r.state.Facts {
		ahead = append(ahead, prompt.Reminder(told.Facts))
	}
	told.Message.Role, told.Message.Text = model.User, strings.Join(append(ahead, parts...), "\n\n")
	if told.Message.Text != "" {
		r.record(session.Event{Told: &told})
	}
}

// fixPrefix starts an epoch if the model, the prompt or the tools have changed.
func (r *run) fixPrefix(ref model.Ref) {
	r.filterTools()
	if prefix := r.prefixIn(r.state.Thread, ref); !reflect.DeepEqual(prefix, r.state.Prefix) {
		r.record(session.Event{Epoch: &session.Epoch{Prefix: prefix}})
	}
}

func (r *run) prefixIn(thread wire.Thread, ref model.Ref) model.Prefix {
	policy := r.Settings(thread).Policy
	prefix := model.Prefix{Model: ref, System: prompt.System(r.Models.Spec(ref).Prompt)}
	prefix.Tools = slices.DeleteFunc(r.withExtensionTools(slices.Concat(r.specs, r.addedSpecs())), func(t model.Tool) bool {
		return policy.Hides(t.Name) || !r.offers(t.Name) || r.isFiltered(t)
	})
	for i, t := range prefix.Tools {
		prefix.Tools[i].Deferred = r.defers(t, policy)
	}
	if schema := r.state.Schema(); schema != nil {
		prefix.Tools = append(prefix.Tools, tools.StructuredSpec(schema))
	}
	prefix.Tools = tools.Offer(append(prefix.Tools, r.serverStubs(policy)...))
	if agent := r.state.Agent; agent != nil {
		prefix.Runtime = agent.Runtime
		prefix.System = prompt.Own(agent.Prompt + r.preloadedSkills(agent))
	}
	prefix.System += r.extensionInstructions()
	return prefix
}

// settleModel makes the turn's model the epoch's, or else ends the turn.
func (r *run) settleModel() (ok bool) {
	t := r.state.Turn
	if t.Model == nil {
		_, err := r.modelIn(r.state.Thread)
		if err == nil {
			err = errors.New("no model was set up when this turn began; ask again")
		}
		r.fail(sentence(err))
		return false
	}
	if r.state.Prefix.Model != *t.Model {
		r.fixPrefix(*t.Model)
	}
	return true
}

// begin starts a conversation, or else ends the turn and gives nil.
func (r *run) begin(prefix model.Prefix) model.Conversation {
	talk, err := r.beginInRuntime(prefix)
	if err != nil {
		r.fail(sentence(err))
	}
	return talk
}

// conversation holds the whole history. It is nil if the turn had to end, or
// something else had to be done first.
func (r *run) conversation(ctx context.Context) (model.Conversation, error) {
	if r.talk == nil || r.talkEpoch != r.state.Epochs {
		r.talk, r.talked, r.talkEpoch = r.begin(r.state.Prefix), 0, r.state.Epochs
	}
	if r.talk != nil && r.state.Prefix.Runtime != "" && r.bench == nil {
		return nil, r.openBenchForRuntime(ctx)
	}
	for ; r.talk != nil && r.talked < len(r.state.History); r.talked++ {
		message, err := r.withImages(ctx, r.state.History[r.talked])
		if err != nil {
			return nil, err
		}
		r.talk.Add(message)
	}
	return r.talk, nil
}

// askModel makes one request and records how it went.
func (r *run) askModel(ctx context.Context) error {
	t := r.state.Turn
	if !r.settleModel() {
		return nil
	}
	if ok, err := r.withinBudget(ctx); !ok {
		return err
	}
	r.tell(ctx, session.Told{}, nil)
	if trigger := compact.Due(&r.state, r.Models.Spec(*t.Model)); trigger != "" {
		r.beginCompaction(trigger, false)
		return nil
	}
	talk, err := r.conversation(ctx)
	if talk == nil {
		return err
	}

	r.doing = "Thinking"
	live := stream.Reply{Turn: t.ID, Hint: func(l wire.Live) { r.Bus.Hint(r.hold.Session, l) }}
	defer live.Stop()
	var reply model.Reply
	var failure error
	// A request changes nothing, so a stopping worker leaves it to the next one.
	err = r.await(ctx, r.hold.Draining, func(ctx context.Context) {
		redacted := r.Redact.Writer(&live)
		reply, failure = talk.Send(ctx, func(delta string) { _, _ = io.WriteString(redacted, delta) })
		if len(reply.Message.Calls) > 0 { // no answer will follow at once to complete the preview
			_ = redacted.Close()
			live.Flush()
		}
	})
	r.chargeReply(ctx, reply, failure)
	switch {
	case err != nil:
		return err
	case failure == nil:
		r.acceptReply(reply)
	case !r.interrupted():
		r.modelFailed(failure)
	}
	return nil
}

func (r *run) acceptReply(reply model.Reply) {
	r.record(session.Event{Replied: &reply})
	r.knowsCatalog = false
	text, calls := strings.TrimSpace(reply.Message.Text), reply.Message.Calls
	asks := slices.ContainsFunc(calls, func(c model.Call) bool { return c.Unwrapped().Name == questionTool })
	if text != "" && (len(calls) == 0 || asks || len(text) > remarkBytes) {
		r.post(wire.Post{Answer: &wire.Answer{Markdown: text}})
	}
	switch {
	case reply.Stop == model.Truncated:
		r.fail("The model ran out of room for its reply, so that is cut short. Say \"continue\", or ask for it in smaller parts.")
	case reply.Stop == model.Refused:
		r.fail("The model declined to go on with this. Put it another way, or change the model with /wilco model.")
	case reply.Stop == model.EndTurn && text == "":
		r.post(r.lastWord())
	}
}

// lastWord stands in for an empty final reply, which follows a model's giving
// its answer beside its last call.
func (r *run) lastWord() wire.Post {
	earlier := r.state.History[:len(r.state.History)-1]
	for _, message := range slices.Backward(earlier) {
		if text := strings.TrimSpace(message.Text); message.Role == model.Assistant {
			if len(message.Calls) > 0 && text != "" && len(text) <= remarkBytes {
				return wire.Post{Answer: &wire.Answer{Markdown: text}}
			}
			break
		}
	}
	return wire.Post{Notice: &wire.Notice{Text: "The model finished without anything more to say."}}
}

// withImages gives a copy of a message with its images' bytes filled in.
func (r *run) withImages(ctx context.Context, message model.Message) (_ model.Message, err error) {
	if message.Images, err = r.loadImages(ctx, message.Images); err != nil {
		return message, err
	}
	message.Results = slices.Clone(message.Results)
	for i := range message.Results {
		if message.Results[i].Images, err = r.loadImages(ctx, message.Results[i].Images); err != nil {
			return message, err
		}
	}
	return message, nil
}

func (r *run) loadImages(ctx context.Context, images []model.Image) (loaded []model.Image, err error) {
	for _, image := range images {
		if image.Data == nil {
			image.Data, err = r.readBlob(ctx, image.Blob)
		}
		if errors.Is(err, fs.ErrNotExist) { // better a thread without it than no thread
			r.Log.Warn("an image is no longer in the blob store", "session", r.hold.Session, "blob", image.Blob)
			err = nil
			continue
		} else if err != nil {
			return nil, fmt.Errorf("reading an image: %w", err)
		}
		loaded = append(loaded, image)
	}
	return loaded, nil
}

func (w *Worker) readBlob(ctx context.Context, name string) ([]byte, error) {
	blob, err := w.Bus.OpenBlob(ctx, name)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return io.ReadAll(blob)
}
