package discordbot

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/tests/chat"
	"github.com/wilco/wilco/tests/fakediscord"
)

// recorded reads payloads that Discord once sent to another bot, with its ids
// and addresses changed to the stand-in's.
func (r *rig) recorded(file, channel string) map[string]map[string]any {
	data, err := os.ReadFile(filepath.Join(os.Getenv("WILCO_SHARED"), "specs", "vercel-chat", file))
	must(r.t, err)
	var entries map[string]any
	must(r.t, json.Unmarshal([]byte(strings.NewReplacer(
		"1457469483726668048", fakediscord.BotUserID, "1457473602180878604", fakediscord.BotRoleID,
		"1457468924290662599", fakediscord.GuildID, channel, fakediscord.MainChannel,
		"1033044521375764530", r.UserID(chat.Alice), "https://", r.URL()+"/", "http://", r.URL()+"/",
	).Replace(string(data))), &entries))
	payloads := map[string]map[string]any{}
	for name, entry := range entries {
		payloads[name], _ = entry.(map[string]any)
	}
	return payloads
}

func (r *rig) replay(payload map[string]any) {
	if kind, ok := payload["type"].(string); ok {
		r.SendEvent(strings.TrimPrefix(kind, "GATEWAY_"), payload["data"].(map[string]any))
		return
	}
	payload["token"] = "recorded"
	r.SendEvent("INTERACTION_CREATE", payload)
}

func TestRecordedPayloads(t *testing.T) {
	if os.Getenv("WILCO_SHARED") == "" {
		t.Skip("WILCO_SHARED is not set")
	}
	r, _ := start(t, options{})
	payloads := r.recorded("discord.json", "1457510428359004343")
	thread := address(chat.Thread{Channel: fakediscord.MainChannel, Root: "1457536551830421524"})
	for _, c := range []struct{ name, text string }{
		{"gatewayAIMention", "AI What is love"}, {"gatewayRoleMention", "AI Still there?"}, {"gatewayMention", "Hey"},
		{"gatewayThreadCreate", ""}, {"gatewayBotWelcome", ""}, {"gatewayThreadWelcome", ""}, {"gatewayReactionAdd", ""},
		{"gatewaySubscribedMessage", "Hey"}, {"gatewayThreadUserHey", ""}, // the same message
		{"gatewayThreadNice", "Nice"}, {"gatewayThreadNum1", "1"}, {"gatewayDMRequest", "DM me"}, {"gatewayThreadDMRequest", ""},
	} {
		if r.replay(payloads[c.name]); c.text == "" {
			continue
		}
		request := r.Next()
		same(t, request.Text, c.text)
		same(t, request.From, wire.Person{ID: r.ID(chat.Alice), Name: "Test User", Standing: wire.Member, Groups: []string{everyone}})
		same(t, request.Ambient, !strings.HasSuffix(c.name, "Mention"))
		if request.Ambient {
			same(t, request.Thread, thread)
		}
	}

	// The stand-in never issued these, so it is made to say that they were answered.
	r.Inject(fakediscord.Fault{Effect: fakediscord.Refused, Route: fakediscord.Callback, Status: 400, Code: 40060})
	others := r.recorded("channel/discord.json", "1459213904352645277")
	r.replay(others["mention"])
	same(t, r.Next().Text, "Test")
	foreign := []map[string]any{others["channel_post_action"], payloads["dmButtonClick"], payloads["differentUser"], payloads["buttonClickInfo"]}
	for _, payload := range foreign {
		r.replay(payload)
	}
	r.Await("an answer to each foreign button", func() bool { return len(r.Calls(fakediscord.Callback)) == len(foreign) })
	for _, call := range r.Calls(fakediscord.Callback) {
		if !strings.Contains(call.Body, "not one of Wilco's buttons") {
			t.Errorf("a foreign button was answered with %s", call.Body)
		}
	}
	press := payloads["buttonClickHello"]
	press["data"].(map[string]any)["custom_id"] = "approve:c1"
	r.replay(press)
	request := r.Next()
	same(t, request.Press, &wire.Press{Action: wire.Approve, Target: "c1"})
	same(t, request.Thread, thread)
}
