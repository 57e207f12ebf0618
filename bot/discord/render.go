package discord

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/internal/lazyre"
)

const (
	maxMenuOptions = 25
	maxLabel       = 80
)

// draft is the body of a post or an edit. discordgo's own has no nonce.
type draft struct {
	Content         string                           `json:"content"`
	Components      []discordgo.MessageComponent     `json:"components"`
	AllowedMentions discordgo.MessageAllowedMentions `json:"allowed_mentions"`
	Flags           discordgo.MessageFlags           `json:"flags"`
	Nonce           string                           `json:"nonce,omitempty"`
	EnforceNonce    bool                             `json:"enforce_nonce,omitempty"`
	Reference       *discordgo.MessageReference      `json:"message_reference,omitempty"`
}

var (
	pingable = lazyre.New(`^(` + personPrefix + `|` + rolePrefix + `)(\d{1,20})$`)
	styles   = map[bot.Style]discordgo.ButtonStyle{bot.Primary: discordgo.SuccessButton, bot.Danger: discordgo.DangerButton}
)

// draftOf makes a body that unfurls nothing, and pings only those in message.Ping.
func draftOf(message bot.Message, guildID string) draft {
	d := draft{
		Content: render(message.Blocks), Components: componentsOf(message), Flags: discordgo.MessageFlagsSuppressEmbeds,
		AllowedMentions: discordgo.MessageAllowedMentions{Parse: []discordgo.AllowedMentionType{}},
	}
	if strings.TrimSpace(d.Content) == "" && message.File == nil {
		d.Content = gap // Discord takes no blank message
	}
	var mentions []string
	seen := map[string]bool{rolePrefix + guildID: true} // that role is @everyone
	for _, id := range message.Ping {
		m := pingable.FindStringSubmatch(id)
		switch {
		case m == nil || seen[id]:
		case m[1] == personPrefix:
			mentions, d.AllowedMentions.Users = append(mentions, "<@"+m[2]+">"), append(d.AllowedMentions.Users, m[2])
		case guildID != "":
			mentions, d.AllowedMentions.Roles = append(mentions, "<@&"+m[2]+">"), append(d.AllowedMentions.Roles, m[2])
		}
		seen[id] = true
	}
	if len(mentions) > 0 {
		d.Content += "\n" + strings.Join(mentions, " ")
	}
	return d
}

// once makes Discord drop a repeat that comes within a few minutes.
func (d draft) once(nonce string) draft {
	d.Nonce, d.EnforceNonce = nonce, nonce != ""
	return d
}

func (d draft) private() draft {
	d.Flags |= discordgo.MessageFlagsEphemeral
	return d
}

// componentsOf is never nil, since only an empty list takes buttons away.
func componentsOf(message bot.Message) []discordgo.MessageComponent {
	rows := []discordgo.MessageComponent{}
	if menu := message.Menu; menu != nil {
		picker := discordgo.SelectMenu{MenuType: discordgo.StringSelectMenu, CustomID: bot.EncodePress(menu.Press), Placeholder: "Choose one or more"}
		for i, option := range menu.Options[:min(len(menu.Options), maxMenuOptions)] {
			picker.Options = append(picker.Options, discordgo.SelectMenuOption{Label: bot.Clip(option, maxLabel), Value: strconv.Itoa(i)})
		}
		if picker.MaxValues = len(picker.Options); menu.Single {
			picker.MaxValues, picker.Placeholder = 1, "Choose one"
		}
		rows = append(rows, row(picker))
	}
	var buttons []discordgo.MessageComponent
	for _, b := range message.Buttons {
		buttons = append(buttons, discordgo.Button{
			Label: bot.Clip(b.Label, maxLabel), CustomID: b.ID(), Style: cmp.Or(styles[b.Style], discordgo.SecondaryButton),
		})
	}
	if len(buttons) > 0 {
		rows = append(rows, row(buttons...))
	}
	return rows
}

func row(components ...discordgo.MessageComponent) discordgo.MessageComponent {
	return discordgo.ActionsRow{Components: components}
}

type modal struct {
	ID         string                       `json:"custom_id"`
	Title      string                       `json:"title"`
	Components []discordgo.MessageComponent `json:"components"`
}

func modalOf(form bot.Form, pressID string) modal {
	return modal{ID: pressID, Title: form.Title, Components: []discordgo.MessageComponent{row(discordgo.TextInput{
		CustomID: "text", Label: form.Label, Style: discordgo.TextInputParagraph, Required: true, MaxLength: bot.MaxFormText,
	})}}
}
