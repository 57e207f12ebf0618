package discord

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/markdown"
	"github.com/wilco/wilco/dispatcher/wire"
)

const (
	// answerWithin is how long Discord waits for an interaction's first answer.
	answerWithin = 3 * time.Second
	submitWithin = 10 * time.Second
	maxChoice    = 100
)

// interaction has only the fields that Wilco needs, like message.
type interaction struct {
	ID        string                    `json:"id"`
	Token     string                    `json:"token"`
	Type      discordgo.InteractionType `json:"type"`
	GuildID   string                    `json:"guild_id"`
	ChannelID string                    `json:"channel_id"`
	Channel   channel                   `json:"channel"`
	Member    *discordgo.Member         `json:"member"` // in a guild, with its roles as they are now
	User      *discordgo.User           `json:"user"`   // anywhere else
	Data      struct {
		Name    string `json:"name"`
		Options []struct {
			Value string `json:"value"`
		} `json:"options"`
		Resolved struct {
			Users map[string]discordgo.User `json:"users"`
			Roles map[string]role           `json:"roles"`
		} `json:"resolved"`
		CustomID   string      `json:"custom_id"`
		Values     []string    `json:"values"`
		Components []component `json:"components"`
	} `json:"data"`
}

func (in *interaction) typed() string {
	if len(in.Data.Options) == 0 {
		return ""
	}
	return in.Data.Options[0].Value
}

func (in *interaction) press() (*wire.Press, error) {
	press, err := bot.DecodePress(in.Data.CustomID)
	if err != nil {
		return nil, err
	}
	for _, value := range in.Data.Values {
		index, err := strconv.Atoi(value)
		if err != nil {
			return nil, err
		}
		press.Options = append(press.Options, index)
	}
	press.Text = strings.TrimSpace(joinLines(textsOf(in.Data.Components)))
	return &press, nil
}

// interact answers first, since everything else may take longer than Discord waits.
func (r *receiver) interact(ctx context.Context, in *interaction) {
	if in.Member != nil {
		in.User = in.Member.User
	}
	in.Channel.GuildID = cmp.Or(in.Channel.GuildID, in.GuildID)
	form, pressID, opensForm := bot.FormOf(in.Data.CustomID)
	switch press, err := in.press(); {
	case in.User == nil || in.User.Bot:
	case in.Type == discordgo.InteractionApplicationCommandAutocomplete:
		r.answer(ctx, in, discordgo.InteractionApplicationCommandAutocompleteResult, choicesFor(in.typed()))
	case in.Type == discordgo.InteractionApplicationCommand && "/"+in.Data.Name == bot.Slash:
		r.command(ctx, in)
	case opensForm:
		r.answer(ctx, in, discordgo.InteractionResponseModal, modalOf(form, pressID))
	case err != nil:
		r.answer(ctx, in, discordgo.InteractionResponseChannelMessageWithSource, aside("That is not one of Wilco's buttons or commands."))
	case r.answer(ctx, in, discordgo.InteractionResponseDeferredMessageUpdate, nil):
		r.pass(ctx, in, wire.Request{Press: press})
	}
}

func aside(text string) draft {
	return draftOf(bot.Message{Blocks: []markdown.Block{markdown.Literal(markdown.Small, text)}}, "").private()
}

func choicesFor(typed string) map[string][]discordgo.ApplicationCommandOptionChoice {
	choices := []discordgo.ApplicationCommandOptionChoice{}
	if length(typed) <= maxChoice {
		for _, offer := range bot.Complete(typed) {
			// A picked name stays in the box to be typed after, so it is the value too.
			choices = append(choices, discordgo.ApplicationCommandOptionChoice{Name: offer, Value: offer})
		}
	}
	return map[string][]discordgo.ApplicationCommandOptionChoice{"choices": choices}
}

func (r *receiver) original(in *interaction) string {
	return "/webhooks/" + r.sender.app + "/" + in.Token + "/messages/@original"
}

// answer reports false if the person was told that the interaction failed. They
// will try again, so acting on it would do the thing twice.
func (r *receiver) answer(ctx context.Context, in *interaction, kind discordgo.InteractionResponseType, data any) bool {
	body := map[string]any{"type": kind}
	if data != nil {
		body["data"] = data
	}
	inTime, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	err := persist(inTime, func() error {
		return r.call(inTime, http.MethodPost, "/interactions/"+in.ID+"/"+in.Token+"/callback", body, nil)
	})
	// An earlier try, or a replica that has since died, may have answered.
	if err == nil || refused(err, alreadyAnswered) || r.get(ctx, r.original(in), nil) == nil {
		return true
	}
	r.Log.Warn("an interaction was not answered in time, so it does nothing", "interaction", in.ID, "error", err)
	return false
}

// command shows a note while it works. A deferred answer would be taken over by
// the first private reply, which its removal would then take away.
func (r *receiver) command(ctx context.Context, in *interaction) {
	if !r.answer(ctx, in, discordgo.InteractionResponseChannelMessageWithSource, aside("Passing that to Wilco.")) {
		return
	}
	resolved := in.Data.Resolved
	known := names{slices.AppendSeq([]discordgo.User{r.sender.self}, maps.Values(resolved.Users)), slices.Collect(maps.Values(resolved.Roles))}
	r.pass(ctx, in, bot.Parsed(wire.Request{Text: asTyped(in.typed(), known)}, true))
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	_ = persist(ctx, func() error { return r.call(ctx, http.MethodDelete, r.original(in), nil, nil) }) // only its person sees it
}

// pass submits an interaction's request once, or tells its person to try again.
func (r *receiver) pass(ctx context.Context, in *interaction, request wire.Request) {
	within, cancel := context.WithTimeout(ctx, submitWithin)
	defer cancel()
	if r.handled(within, in.ID, 0) {
		return
	}
	request.ID, request.ReplyTo, request.From = "discord:"+in.ID, viaToken+in.Token, stranger(in.User)
	request.At, _ = discordgo.SnowflakeTimestamp(in.ID)
	err := persist(within, func() (err error) {
		if in.Channel.ID == "" {
			in.Channel, err = r.channel(within, in.ChannelID)
		}
		if err == nil {
			request.Thread = in.Channel.address()
			request.From, err = r.person(within, in.User, in.GuildID, in.Member, request.IsVote())
		}
		return err
	})
	switch {
	case err != nil:
	case request.Press != nil || request.Thread.ID == "":
		err = r.Bus.Submit(within, request)
	default:
		err = r.askInThread(within, in, request)
	}
	if err != nil {
		r.Log.Error("a request could not be submitted", "request", request.ID, "error", err)
		if request.Press != nil {
			request.Text = request.Press.Text
		}
		r.tell(ctx, request, bot.Undone(bot.Unsent(err), request))
	}
	r.handled(ctx, in.ID, 1)
}

// askInThread shows the thread what was asked, since Discord shows a command to nobody else.
func (r *receiver) askInThread(ctx context.Context, in *interaction, request wire.Request) error {
	if (request.Command == nil || request.Command.Name == wire.Run) && r.allowed(ctx, request.From) {
		if err := r.sender.followUp(ctx, in.Token, draftOf(bot.Asked(request, format), "")); err != nil {
			r.Log.Warn("a command could not be shown to its thread", "request", request.ID, "error", err)
		}
	}
	var extras bot.Extras
	if isThread(in.Channel.Type) {
		extras.Earlier = func(ctx context.Context) (bot.History, error) {
			ctx, cancel := context.WithTimeout(ctx, submitWithin/2)
			defer cancel()
			return r.history(ctx, in.Channel, in.ID)
		}
	}
	return r.Gather(ctx, request, extras)
}
