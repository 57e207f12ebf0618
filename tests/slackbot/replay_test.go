package slackbot

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakeslack"
)

var (
	anyHost = regexp.MustCompile(`https?://[^/"\\|>]+`)
	anyUser = regexp.MustCompile(`"U0[A-Z0-9]{8,}"`)
)

type object = map[string]any

// recording reads a file of payloads, with its bot as Wilco, its people as
// members and every address on the stand-in.
func (r *rig) recording(name string) (recorded object) {
	shared := os.Getenv("WILCO_SHARED")
	if shared == "" {
		r.t.Skip("WILCO_SHARED is not set")
	}
	data, err := os.ReadFile(filepath.Join(shared, "specs", name))
	must(r.t, err)
	var about struct{ BotUserID string }
	must(r.t, json.Unmarshal(data, &about))
	text := anyHost.ReplaceAllString(string(data), r.base())
	if about.BotUserID != "" {
		text = strings.ReplaceAll(text, about.BotUserID, fakeslack.BotUserID)
	}
	for _, quoted := range anyUser.FindAllString(text, -1) {
		id := strings.Trim(quoted, `"`)
		r.AddUser(fakeslack.User{Name: chat.Person(id), ID: id})
	}
	must(r.t, json.Unmarshal([]byte(text), &recorded))
	return recorded
}

// replay sends a payload as Slack would, and expects an acknowledgement.
func (r *rig) replay(payload object) {
	r.t.Helper()
	data, _ := json.Marshal(payload)
	contentType, body, form := formType, string(data), url.Values{}
	switch {
	case payload["command"] != nil:
		for name, value := range payload {
			form.Set(name, fmt.Sprint(value))
		}
		body = form.Encode()
	case payload["event"] == nil:
		body = url.Values{"payload": {body}}.Encode()
	default:
		contentType = jsonType
	}
	if status, answer := r.send(contentType, body, body, 0); status != http.StatusOK {
		r.t.Fatalf("the answer is %d %s", status, answer)
	}
}

// expect takes the next request, unless want is empty.
func (r *rig) expect(what, want string) {
	r.t.Helper()
	if want == "" {
		return
	}
	got := r.Next()
	parts := []string{got.Thread.Channel, got.Text}
	if p := got.Press; p != nil {
		parts[1] = strings.TrimSpace(string(p.Action) + " " + p.Text)
	}
	if got.Ambient {
		parts = append(parts, "(follows)")
	}
	for _, file := range got.Files {
		parts = append(parts, "+"+file.Name)
	}
	if described := strings.Join(parts, " "); described != want || got.From.Standing != wire.Member {
		r.t.Errorf("%s came as %q, want %q: %+v", what, described, want, got)
	}
}

// expectNoMore shows that the payloads with nothing to expect gave nothing.
func (r *rig) expectNoMore() {
	r.t.Helper()
	r.expect("the closing message", r.DM(chat.Alice, "end").Channel+" end")
	if len(r.Requests) > 0 {
		r.t.Errorf("then came %+v", r.Next())
	}
}

func TestRecordedPayloads(t *testing.T) {
	t.Parallel()
	type step struct{ key, want string }
	for name, steps := range map[string][]step{
		"slack.json":                         {{"mention", "C00FAKECHAN1 Hey"}, {"followUp", "C00FAKECHAN1 Hi (follows)"}},
		"actions-reactions/slack.json":       {{"mention", "C00FAKECHAN1 Test"}, {"action", ""}, {"reaction", ""}, {"staticSelectAction", ""}, {"radioButtonsAction", ""}},
		"channel-mention/slack.json":         {{"mention", "C00FAKECHAN1 Can you see the name of this channel: #C00FAKECHAN2?"}},
		"channel/slack.json":                 {{"mention", "C00FAKECHAN1 Hey"}, {"channel_post_action", ""}},
		"dm/slack-direct.json":               {{"directDM", "D0ACX51K95H hello hello"}, {"followUp", "D0ACX51K95H cool!!"}},
		"dm/slack.json":                      {{"mention", "C00FAKECHAN1 Hey"}, {"dmRequest", "C00FAKECHAN1 DM me (follows)"}, {"dmMessage", "D0A5319PS02 Hey!"}},
		"member-joined-channel/slack.json":   {{"memberJoinedChannel", ""}, {"mention", "C00FAKECHAN1 test"}},
		"modals/slack-private-metadata.json": {{"mention", "C0A9D9RTBMF test"}, {"action", ""}, {"viewSubmission", ""}},
		"modals/slack.json":                  {{"mention", "C00FAKECHAN2 Hello"}, {"action", ""}, {"viewSubmission", ""}, {"ephemeralAction", ""}, {"ephemeralViewSubmission", ""}},
		"native-table/slack.json":            {{"mention", "C00FAKECHAN1 Hey"}, {"action", ""}},
		"slack-multi-workspace/team1.json":   {{"mention", "C0A9D9RTBMF testing"}},
		"slack-multi-workspace/team2.json":   {{"mention", "C0B5FGHJKLM hello from team 2"}},
		"slash-commands/slack.json":          {{"slashCommand", ""}, {"slashCommandWithArgs", "C00FAKECHAN3 some arguments here"}, {"viewSubmission", ""}},
		"streaming/slack.json": {
			{"aiMention", "C00FAKECHAN1 AI What is love?"}, {"followUp", "C00FAKECHAN1 Who are you? (follows)"},
			{"aiMentionWithFile", "C00FAKECHAN3 [AI] I don't really understand this explanation. +image.png"},
			{"promptMessage", ""}, {"buttonAction", ""}, {"threadFollowUp", ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, fakeslack.Options{HTTP: true})
			r.SetChannel("C00FAKECHAN3", false, chat.Wilco)
			recorded := r.recording("vercel-chat/" + name)
			for _, s := range steps {
				payload := at(recorded, s.key)
				if payload["command"] != nil { // the recording gives two commands one id
					payload["trigger_id"] = s.key
				}
				r.replay(payload)
				r.expect(s.key, s.want)
			}
			r.expectNoMore()
		})
	}
}

func at(value object, path ...string) object {
	for _, key := range path {
		value = value[key].(object)
	}
	return value
}

// The samples have every field that Slack sends, all of them blank. Each is
// sent as it is, and then with just enough filled in to mean something.
func TestSamplesWithEveryField(t *testing.T) {
	t.Parallel()
	r := start(t, fakeslack.Options{HTTP: true})
	user, channel, root := r.UserID(chat.Alice), fakeslack.MainChannel, r.thread().Root
	for i, c := range []struct {
		name, want string
		fill       func(sample object)
	}{
		{"events/AppMentionPayload", "C01 hi", func(s object) { at(s, "event")["text"] = "<@UWILCO> hi" }},
		{"events/MessagePayload", "C01 more (follows)", nil},
		{"events/MessageFileSharePayload", "C01 more (follows) +file", nil},
		{"events/MessageChangedPayload", "", nil},
		{"events/MessageDeletedPayload", "", nil},
		{"app-backend/slash-commands/SlashCommandPayload", "C01 do it", func(s object) {
			maps.Copy(s, object{"user_id": user, "channel_id": channel, "trigger_id": "1", "text": "do it"})
		}},
		{"app-backend/interactive-components/BlockActionPayload", "C01 approve", func(s object) {
			at(s, "user")["id"], s["actions"].([]any)[0].(object)["action_id"] = user, "approve:c1"
			maps.Copy(at(s, "container"), object{"channel_id": channel, "thread_ts": root})
		}},
		{"app-backend/views/ViewSubmissionPayload", "C01 deny no", func(s object) {
			at(s, "user")["id"] = user
			maps.Copy(at(s, "view"), object{"id": "V1", "callback_id": "deny:c1", "private_metadata": channel + " " + root,
				"state": object{"values": object{"text": object{"text": object{"value": "no"}}}}})
		}},
	} {
		sample := r.recording("java-slack-sdk/samples/" + c.name + ".json")
		r.replay(sample)
		if event, ok := sample["event"].(object); ok {
			maps.Copy(event, object{"user": user, "channel": channel, "thread_ts": root, "ts": fmt.Sprint("2.00000", i), "text": "more"})
		}
		if c.fill != nil {
			c.fill(sample)
		}
		r.replay(sample)
		r.expect(c.name, c.want)
	}
	r.expectNoMore()
}
