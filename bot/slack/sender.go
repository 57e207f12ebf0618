package slack

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	api "github.com/slack-go/slack"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/markdown"
	"github.com/wilco/wilco/dispatcher/wire"
)

const (
	tagEvent = "wilco_post"
	// clockSkew is how far Slack's clock may be behind ours.
	clockSkew = 5 * time.Minute
	// inChannel is the ReplyTo of a message that has no thread under it yet,
	// where Slack would not show a private reply.
	inChannel = "channel"
)

// sender is the bot.Platform of Slack's Web API.
type sender struct {
	invite   bot.Invite
	client   *api.Client
	web      *http.Client
	endpoint *url.URL
	token    string
	self     *api.AuthTestResponse

	reactions    *cache[struct{}]
	noAgentUntil atomic.Int64 // in Unix seconds
}

func (s *sender) Name() wire.Platform     { return wire.Slack }
func (s *sender) Format() markdown.Format { return format }

// Rates keeps progress well inside Slack's published limits. Those are floors
// that allow bursts, so needed calls may go past them until Slack objects.
func (s *sender) Rates(op bot.Op, thread wire.Thread) []bot.Rate {
	key := "slack:" + s.self.TeamID + ":" + string(op)
	switch op {
	case bot.OpSend: // about one a second in each channel
		return []bot.Rate{{Key: key + ":" + thread.Channel, Window: 5 * time.Second, Calls: [3]int64{20, 3, 3}}}
	case bot.OpEdit: // 50 a minute
		return []bot.Rate{
			{Key: key, Window: time.Minute, Calls: [3]int64{100, 35, 24}},
			{Key: key + ":pace", Window: 10 * time.Second, Calls: [3]int64{0, 0, 4}},
		}
	case bot.OpFind: // 50 a minute
		return []bot.Rate{{Key: key, Window: time.Minute, Calls: [3]int64{100, 20, 20}}}
	case bot.OpStartStream: // 20 a minute, as for stopping the streams that were started
		return []bot.Rate{{Key: key, Window: time.Minute, Calls: [3]int64{0, 0, 15}}}
	case bot.OpAppendStream: // 100 a minute
		return []bot.Rate{{Key: key, Window: 10 * time.Second, Calls: [3]int64{0, 0, 14}}}
	case bot.OpRemoveStream, bot.OpStatus: // 50 a minute; a status that is set must be cleared
		return []bot.Rate{{Key: key, Window: time.Minute, Calls: [3]int64{0, 48, 24}}}
	}
	return []bot.Rate{{Key: key, Window: time.Minute, Calls: [3]int64{200, 0, 0}}} // 100 a minute
}

func content(message bot.Message) api.MsgOption {
	return api.MsgOptionCompose(
		api.MsgOptionBlocks(blocksOf(message)...),
		api.MsgOptionText(notification(message), false),
		api.MsgOptionParse(false), // an edit would otherwise link names
	)
}

func (s *sender) Send(ctx context.Context, thread wire.Thread, message bot.Message) (string, error) {
	if message.File != nil {
		return s.upload(ctx, thread, message)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	options := []api.MsgOption{content(message), api.MsgOptionDisableLinkUnfurl(), api.MsgOptionDisableMediaUnfurl()}
	if thread.ID != "" {
		options = append(options, api.MsgOptionTS(thread.ID))
	}
	if message.Tag != "" {
		options = append(options, api.MsgOptionMetadata(api.SlackMetadata{EventType: tagEvent, EventPayload: map[string]any{"tag": message.Tag}}))
	}
	_, ts, err := s.client.PostMessageContext(ctx, thread.Channel, options...)
	return ts, classify(err)
}

// titleTag ends a file's title, since a file's message can have no metadata.
func titleTag(tag string) string { return " (" + tag[:8] + ")" }

func (s *sender) upload(ctx context.Context, thread wire.Thread, message bot.Message) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	body, err := message.File.Open(ctx)
	if err != nil {
		return "", err
	}
	defer body.Close()
	name := "file"
	if message.File.Name != "" {
		name = bot.Visible(message.File.Name)
	}
	uploaded, err := s.client.UploadFileContext(ctx, api.UploadFileParameters{
		Reader: body, FileSize: int(message.File.Size), Filename: name,
		Title: inert.Replace(bot.Clip(name, 200)) + titleTag(message.Tag), Channel: thread.Channel, ThreadTimestamp: thread.ID,
	})
	if err != nil {
		return "", classify(err)
	}
	return uploaded.ID, nil
}

func (s *sender) Edit(ctx context.Context, thread wire.Thread, ref string, message bot.Message) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, _, _, err := s.client.UpdateMessageContext(ctx, thread.Channel, ref, content(message))
	return classify(err)
}

func (s *sender) Find(ctx context.Context, thread wire.Thread, tag string, since time.Time) (string, error) {
	return s.search(ctx, thread, since, func(m message) bool { return s.tagged(m, tag) })
}

func (s *sender) wrote(m message) bool {
	return m.User == s.self.UserID || m.BotID != "" && m.BotID == s.self.BotID
}

func (s *sender) tagged(m message, tag string) bool {
	var payload struct{ Tag string }
	return s.wrote(m) && (m.Metadata.EventType == tagEvent && json.Unmarshal(m.Metadata.Payload, &payload) == nil && payload.Tag == tag ||
		slices.ContainsFunc(m.Files, func(f file) bool { return strings.HasSuffix(f.Title, titleTag(tag)) }))
}

// Whisper tries a command's response URL, which works in any channel, then an
// ephemeral message, then a direct one.
func (s *sender) Whisper(ctx context.Context, thread wire.Thread, to wire.Person, replyTo string, message bot.Message) error {
	message, err := s.invite.Complete(ctx, message, to)
	if err != nil {
		return err
	}
	if s.isSlack(replyTo, "hooks") && s.respond(ctx, replyTo, message) == nil {
		return nil
	}
	user := strings.TrimPrefix(to.ID, "slack:")
	options := []api.MsgOption{content(message)}
	if thread.ID != "" && replyTo != inChannel {
		options = append(options, api.MsgOptionTS(thread.ID))
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = s.client.PostEphemeralContext(call, thread.Channel, user, options...)
	if err = classify(err); refused(err) {
		_, err = s.Send(ctx, wire.Thread{Channel: user}, message)
	}
	return err
}

func (s *sender) respond(ctx context.Context, address string, message bot.Message) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if api.PostWebhookCustomHTTPContext(ctx, address, s.web, ephemeral(message)) != nil {
		return errors.New("the response URL failed") // the cause would name it, and it is a secret
	}
	return nil
}

// ephemeral is the body of a private answer to a command.
func ephemeral(message bot.Message) *api.WebhookMessage {
	return &api.WebhookMessage{
		ResponseType: api.ResponseTypeEphemeral, Text: notification(message), Blocks: &api.Blocks{BlockSet: blocksOf(message)},
	}
}

// Open has nothing to ask of Slack, where any message can take replies.
func (s *sender) Open(_ context.Context, request wire.Request, ref string) (wire.Thread, error) {
	request.Thread.ID = ref
	return request.Thread, nil
}
