package discord

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/markdown"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
)

const (
	maxUpload     = 25<<20 - 64<<10 // a whole request, less its other parts
	maxThreadName = 80
	// archiveAfter is a day, in minutes.
	archiveAfter = 1440
)

// sender is the bot.Platform of Discord's HTTP API.
type sender struct {
	*directory
	invite  bot.Invite
	app     string
	self    discordgo.User
	store   storage.Records
	watched *cache[bool] // channels lately noted for backfill
}

func (s *sender) Name() wire.Platform     { return wire.Discord }
func (s *sender) Format() markdown.Format { return format }

// channelOf is where a thread's messages go: to Discord, a thread is a channel.
func channelOf(thread wire.Thread) string { return cmp.Or(thread.ID, thread.Channel) }

// Rates leaves needed calls to the limits that Discord's answers announce, and
// keeps progress under the usual 5 in 5 s. A bot has 50 calls a second in all.
func (s *sender) Rates(op bot.Op, thread wire.Thread) []bot.Rate {
	if op == bot.OpUpload {
		op = bot.OpSend
	}
	key := "discord:" + s.app
	return []bot.Rate{
		{Key: key + ":" + string(op) + ":" + channelOf(thread), Window: 5 * time.Second, Calls: [3]int64{0, 4, 3}},
		{Key: key, Window: time.Second, Calls: [3]int64{40, 25, 15}},
	}
}

// Send starts the thread if this is its first message, so that a mention which
// is refused leaves nothing behind.
func (s *sender) Send(ctx context.Context, thread wire.Thread, m bot.Message) (string, error) {
	body := draftOf(m, thread.Team).once(m.Tag)
	err := s.watch(ctx, thread)
	if err == nil && thread.ID != "" && !thread.Direct {
		if _, err = s.channel(ctx, thread.ID); refused(err, unknownChannel) {
			err = s.startThread(ctx, thread, s.subject(ctx, thread))
		}
	}
	if err == nil {
		err = s.intend(ctx, m, body)
	}
	if err != nil {
		return "", err
	}
	id, err := s.post(ctx, channelOf(thread), body, m.File)
	switch {
	case err == nil:
		_, err = s.claim(ctx, id, m.Tag)
		return id, err
	case m.File != nil:
		return "", needing("Attach Files", err)
	case thread.ID == "":
		return "", needing("Send Messages", err)
	}
	return "", needing("Send Messages in Threads", err)
}

func (s *sender) post(ctx context.Context, channelID string, body draft, file *bot.Upload) (id string, err error) {
	var posted message
	if path := "/channels/" + channelID + "/messages"; file == nil {
		err = s.call(ctx, http.MethodPost, path, body, &posted)
	} else {
		err = s.upload(ctx, path, body, file, &posted)
	}
	return posted.ID, err
}

func (s *sender) upload(ctx context.Context, path string, body draft, file *bot.Upload, posted *message) error {
	if file.Size > maxUpload {
		return refusal(tooLarge)
	}
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	content, err := file.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	// discordgo puts the name in a header as it is.
	name := bot.Clip(strings.Join(strings.Fields(bot.Visible(file.Name)), " "), 200)
	contentType, data, err := discordgo.MultipartBodyWithJSON(body, []*discordgo.File{{Name: cmp.Or(name, "file"), Reader: content}})
	if err != nil {
		return err
	}
	return s.exchange(ctx, http.MethodPost, path, contentType, data, posted)
}

// subject is what the message that a thread grows from asks for, if it can be read.
func (s *sender) subject(ctx context.Context, thread wire.Thread) string {
	var root message
	_ = s.get(ctx, "/channels/"+thread.Channel+"/messages/"+thread.ID, &root)
	text, _ := withoutMention(root.Content, append(root.MentionRoles, s.self.ID))
	if text == "" && len(root.Attachments) > 0 {
		return root.Attachments[0].Filename
	}
	return asTyped(text, names{users: root.Mentions})
}

// startThread may be repeated, since a thread takes its first message's id.
func (s *sender) startThread(ctx context.Context, thread wire.Thread, subject string) error {
	name := cmp.Or(bot.Clip(strings.Join(strings.Fields(subject), " "), maxThreadName), "Wilco")
	err := s.call(ctx, http.MethodPost, "/channels/"+thread.Channel+"/messages/"+thread.ID+"/threads",
		map[string]any{"name": name, "auto_archive_duration": archiveAfter}, nil)
	if refused(err, threadExists) {
		return nil
	}
	return needing("Create Public Threads", err)
}

func (s *sender) Open(ctx context.Context, request wire.Request, ref string) (wire.Thread, error) {
	thread, subject := request.Thread, request.Text
	if thread.Direct { // which has no threads
		return thread, nil
	} else if request.Trigger != nil {
		subject = request.Trigger.Title
	}
	if thread.Team == "" { // the configuration names only a webhook's channel
		parent, err := s.channel(ctx, thread.Channel)
		if thread.Team = parent.GuildID; err != nil {
			return thread, err
		}
	}
	if thread.ID = ref; request.Command != nil {
		subject = string(request.Command.Name) + " " + request.Command.Args
	}
	if err := s.watch(ctx, thread); err != nil {
		return thread, err
	}
	return thread, s.startThread(ctx, thread, subject)
}

// Edit reopens an archived thread, which a new message would do by itself.
func (s *sender) Edit(ctx context.Context, thread wire.Thread, ref string, m bot.Message) error {
	where := "/channels/" + channelOf(thread)
	edit := func() error {
		return s.call(ctx, http.MethodPatch, where+"/messages/"+ref, draftOf(m, thread.Team), nil)
	}
	err := edit()
	if !refused(err, threadArchived) {
		return err
	}
	err = patiently(ctx, func() error { return s.call(ctx, http.MethodPatch, where, map[string]bool{"archived": false}, nil) })
	if refused(err, missingPermission, missingAccess) { // only a locked thread needs more than Wilco has
		return refusal(threadLocked)
	} else if err != nil {
		return err
	}
	return edit()
}

// A request's ReplyTo is one of these, then an interaction's token or else
// CHANNEL/MESSAGE.
const viaToken, viaMessage = "token:", "message:"

// Whisper tries an interaction's token, then a direct message. Failing both, it
// replies in public with the first words.
func (s *sender) Whisper(ctx context.Context, thread wire.Thread, to wire.Person, replyTo string, m bot.Message) error {
	m, err := s.invite.Complete(ctx, m, to)
	if err != nil {
		return err
	}
	body := draftOf(m, "")
	if token, ok := strings.CutPrefix(replyTo, viaToken); ok {
		if err := s.followUp(ctx, token, body.private()); !refused(err) {
			return err
		}
	}
	var direct channel
	err = patiently(ctx, func() error {
		return s.call(ctx, http.MethodPost, "/users/@me/channels", map[string]string{"recipient_id": strings.TrimPrefix(to.ID, personPrefix)}, &direct)
	})
	if err == nil {
		err = s.postPatiently(ctx, direct.ID, body.once(m.Tag))
	}
	if !refused(err) || thread.Direct {
		return err
	}
	asked, ok := strings.CutPrefix(replyTo, viaMessage)
	if !ok && thread.ID == "" {
		return err
	} else if !ok {
		asked = thread.Channel + "/" + thread.ID
	}
	channelID, messageID, _ := strings.Cut(asked, "/")
	return s.replyBriefly(ctx, channelID, messageID, to, m)
}

// replyBriefly answers a message at most once in a few minutes, however many parts there are.
func (s *sender) replyBriefly(ctx context.Context, channelID, messageID string, to wire.Person, m bot.Message) error {
	opening, _, _ := strings.Cut(m.Blocks[0].Text(), "\n") // what follows may be for them alone
	body := draftOf(bot.Message{Ping: []string{to.ID}, Blocks: []markdown.Block{
		markdown.Literal(markdown.Paragraph, bot.Clip(opening, 300)),
		markdown.Literal(markdown.Small, "Your direct messages are closed to Wilco. Use "+bot.Slash+" for a private answer."),
	}}, "").once("r" + messageID)
	body.Reference = &discordgo.MessageReference{MessageID: messageID, FailIfNotExists: new(false)}
	return s.postPatiently(ctx, channelID, body)
}

func (s *sender) postPatiently(ctx context.Context, channelID string, body draft) error {
	return patiently(ctx, func() error {
		_, err := s.post(ctx, channelID, body, nil)
		return err
	})
}

func (s *sender) followUp(ctx context.Context, token string, body draft) error {
	return s.call(ctx, http.MethodPost, "/webhooks/"+s.app+"/"+token, body, nil)
}
