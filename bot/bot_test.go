package bot

import (
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/wilco/wilco/bot/markdown"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/sqlite"
)

func TestParseCommand(t *testing.T) {
	const slash, mention = true, false
	for _, c := range []struct {
		text  string
		slash bool
		want  string // "name|args", or the message
	}{
		{"", slash, "help|"},
		{" Status ", slash, "status|"},
		{"mode plan", slash, "mode|plan"},
		{"claim AB-12", slash, "claim|AB-12"},
		{"help me fix this", slash, "help me fix this"},
		{"status of the deploy?", slash, "status of the deploy?"},
		{"stop the flaky job", slash, "stop the flaky job"},
		{"model the data", slash, "model the data"},
		{"run the tests", slash, "run|the tests"},
		{"run\u00a0`ls  -l`", slash, "run|ls  -l"},
		{"run\n```bash\na\nb\n```", slash, "run|a\nb"},
		{"run ```make\nls```", slash, "run|make\nls"},
		{"run ```echo `date` now```", slash, "run|echo `date` now"},
		{"run `a` && `b`", slash, "run|`a` && `b`"},
		{"run `", slash, "run|`"},
		{"/mode plan", mention, "mode|plan"},
		{"stop", mention, "stop|"},
		{"run the tests", mention, "run the tests"},
		{"/wilco run ls", mention, "run|ls"},
		{"/wilco fix it", mention, "fix it"},
		{"/etc/hosts is wrong", mention, "/etc/hosts is wrong"},
	} {
		command, got := ParseCommand(c.text, c.slash)
		if command != nil {
			got = string(command.Name) + "|" + command.Args
		}
		if got != c.want {
			t.Errorf("ParseCommand(%q, %v) = %q, want %q", c.text, c.slash, got, c.want)
		}
	}
}

func FuzzParsers(f *testing.F) {
	f.Add("/run ```sh\nls```", true)
	f.Add("choose:q-1:2:30", false)
	f.Fuzz(func(t *testing.T, text string, slash bool) {
		command, message := ParseCommand(text, slash)
		if (command == nil) == (message == "") || !strings.Contains(text, message) || command != nil && !strings.Contains(text, command.Args) {
			t.Fatalf("%q gave %+v and %q", text, command, message)
		}
		if press, err := DecodePress(text); err == nil {
			if _, _, opens := FormOf(text); opens {
				t.Fatalf("%q is both a press and a form", text)
			}
			if again, err := DecodePress(EncodePress(press)); err != nil || !reflect.DeepEqual(again, press) {
				t.Fatalf("%+v came back as %+v, %v", press, again, err)
			}
		}
	})
}

var (
	ada  = wire.Person{ID: "slack:U1", Name: "Ada"}
	noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	tiny = markdown.Format{Limit: 2000, Cost: func(b markdown.Block) int { return len(b.Text()) + 10 }}
)

func shown(v View) string {
	var lines []string
	for _, block := range v.Blocks {
		lines = append(lines, block.Text)
	}
	for _, button := range v.Buttons {
		lines = append(lines, "["+button.Label+" "+button.ID()+"]")
	}
	return strings.Join(append(lines, v.Ping...), "\n")
}

func TestViews(t *testing.T) {
	card := wire.Card{
		ID: "c1", Requesters: []wire.Person{{ID: "slack:U2", Name: "Bo\nApproved"}}, Approvers: []string{"slack-group:S1"},
		Quorum: 2, Expires: noon, Outcome: wire.Pending, Approvals: []wire.Person{ada},
		Calls: []wire.CardCall{{Title: "Run", Body: "ls\u202e\r\u00a0\ufe0f\xff é", Why: "No rule.", Grants: []string{"example.com"}}},
	}
	denied := card
	denied.Outcome, denied.By, denied.Reason = wire.Denied, &ada, "not today"
	const top = "Approval request\nAsked by Bo⟨U+000A⟩Approved (slack:U2)\nRun\nls⟨U+202E⟩⟨U+000D⟩⟨U+00A0⟩⟨U+FE0F⟩⟨0xFF⟩ é\n" +
		"Why it asks: No rule.\nAlso grants: example.com\n"
	working := wire.Progress{ID: "t1", Phase: wire.Working, Step: "Reading\na.go", Started: noon.Add(-75 * time.Second),
		Todos: []wire.Todo{{Text: "a", Status: "completed"}, {Text: "b", Status: "in_progress"}, {Text: "c"}}}
	done := working
	done.Phase, done.Model, done.Steps, done.CostUSD = wire.Done, "a/b", 1, new(0.126)
	question := wire.Question{ID: "q", Text: "Which?", Outcome: wire.Pending, Options: []wire.Option{{Label: "A", Description: "first"}, {Label: "B"}}}

	for _, c := range []struct {
		post wire.Post
		want string
	}{
		{wire.Post{Card: &card}, top + "Needs 2 approvals. 1 so far: Ada (slack:U1). Expires 2 Jan 12:00 UTC.\n[Approve approve:c1]\n[Deny deny:c1]\n[Deny with reason form:deny:c1]\nslack-group:S1"},
		{wire.Post{Card: &denied}, top + "✗ Denied by Ada (slack:U1). Reason: not today"},
		{wire.Post{Progress: &working, At: noon}, "Working · 1m 15s · Reading a.go\n✓ a\n▸ b\n○ c\n[Stop stop:t1]"},
		{wire.Post{Progress: &wire.Progress{ID: "t1", Phase: wire.Waiting, Step: "Waiting for approval"}}, "Waiting for approval\n[Stop stop:t1]"},
		{wire.Post{Progress: &done, At: noon}, "Done in 1m 15s · a/b · 1 step · $0.13"},
		{wire.Post{Question: &question}, "Which?\n1. A — first\n2. B\nChoose, or type your own answer.\n[A choose:q:0]\n[B choose:q:1]\n[Other… form:choose:q]"},
		{wire.Post{Output: &wire.Output{Command: "false", Failed: true}}, "$ false\nNo output.\n⚠ The command failed."},
	} {
		if diff := cmp.Diff(c.want, shown(ViewOf(c.post))); diff != "" {
			t.Error(diff)
		}
	}
	help := shown(ViewOf(wire.Post{Private: &wire.Private{Help: true}}))
	for _, command := range Commands {
		if !strings.Contains(help, Slash+" "+string(command.Name)) {
			t.Errorf("help lacks %s", command.Name)
		}
	}
}

// Only a card's last message is edited, so the others must never depend on its outcome.
func TestCardChangesOnlyInItsLastMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		body := strings.Repeat("echo '<&>'\n", rapid.IntRange(1, 900).Draw(t, "lines"))
		card := wire.Card{ID: "c", Outcome: wire.Pending, Calls: []wire.CardCall{{Title: "Run", Body: body}}}
		before := layoutPost(wire.Post{Card: &card}, tiny, nil)
		card.Outcome, card.By, card.Reason = wire.Denied, &ada, rapid.StringN(0, 400, -1).Draw(t, "reason")
		after := layoutPost(wire.Post{Card: &card}, tiny, nil)
		last := len(before) - 1
		if len(after) != len(before) || !reflect.DeepEqual(before[:last], after[:last]) {
			t.Fatal("an earlier message changed")
		}
		script := ""
		for i, message := range before {
			if (len(message.Buttons) > 0) != (i == last) || max(tiny.Size(message.Blocks), tiny.Size(after[i].Blocks)) > tiny.Limit {
				t.Fatalf("message %d of %d is too big, or has the wrong buttons", i, len(before))
			}
			for _, block := range message.Blocks {
				if block.Kind == markdown.Code {
					script += block.Text()
				}
			}
		}
		if script != body {
			t.Fatal("the script is not whole")
		}
	})
}

func TestAnswersBecomeFilesPastTheLimit(t *testing.T) {
	for length, wantFile := range map[int]bool{maxInline: false, maxInline + 1: true} {
		messages := layoutPost(wire.Post{Answer: &wire.Answer{Markdown: strings.Repeat("語", length)}}, tiny, nil)
		if got := messages[len(messages)-1].File != nil; got != wantFile {
			t.Errorf("%d characters: file = %v", length, got)
		}
	}
}

func TestALongRequestIsQuotedWithASignOfTheCut(t *testing.T) {
	for words, wantCut := range map[int]bool{100: false, 1000: true} {
		blocks := Asked(wire.Request{From: ada, Text: strings.Repeat("word ", words)}, tiny).Blocks
		if cut := blocks[len(blocks)-1].Text() == "…"; cut != wantCut || tiny.Size(blocks) > tiny.Limit {
			t.Errorf("%d words: cut = %v, in %d of room", words, cut, tiny.Size(blocks))
		}
	}
}

func TestBudgetSlidesAndFavoursWhatIsNeeded(t *testing.T) {
	ctx := context.Background()
	store, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "store"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	now := noon.Add(59 * time.Second)
	calls := new(storage.Tally)
	replica := func() budget { return budget{store, calls, func() time.Time { return now }} }
	rates := []Rate{{Key: "k", Window: time.Minute, Calls: [3]int64{4, 3, 2}}}
	expect := func(priority Priority, want int) {
		t.Helper()
		got := 0
		for range 6 {
			if err := replica().take(ctx, rates, priority); err == nil {
				got++
			} else if _, ok := errors.AsType[later](err); !ok {
				t.Fatal(err)
			}
		}
		if got != want {
			t.Errorf("priority %d got %d calls, want %d", priority, got, want)
		}
	}
	expect(Spare, 2)
	expect(Closing, 1)
	expect(Needed, 1)
	now = now.Add(59 * time.Second)
	expect(Needed, 0)
	now = now.Add(15 * time.Second)
	_ = replica().pause(ctx, rates[0], 30*time.Second)
	_ = replica().pause(ctx, rates[0], time.Second)
	now = now.Add(29 * time.Second)
	expect(Needed, 0)
	now = now.Add(2 * time.Second)
	expect(Spare, 0)
	expect(Needed, 4)
}
