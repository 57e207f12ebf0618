// Package prompt holds the words that Wilco puts before a model, and keeps
// other people's text from passing as those words.
package prompt

import (
	"fmt"
	"html"
	"strings"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/lazyre"
)

// ourTags matches only Wilco's own tags, so that code reaches the model as typed.
var ourTags = lazyre.New(`(?i)<(\s*/?\s*(?:message|reminder|quoted|skill)\b)`)

func element(tag, attributes, body string) string {
	return fmt.Sprintf("<%s%s>\n%s\n</%s>", tag, attributes, Inert(body), tag)
}

// Inert keeps a text from imitating Wilco's own tags.
func Inert(text string) string { return ourTags.ReplaceAllString(text, "&lt;$1") }

func attribute(name, value string) string {
	return fmt.Sprintf(` %s="%s"`, name, html.EscapeString(strings.Join(strings.Fields(value), " ")))
}

// Clip leaves out the middle of a text that is over limit bytes long.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+"\n[…]\n"+text[len(text)-limit/2:], "")
}

// Message is what a person said, under their name.
func Message(from wire.Person, text string) string {
	return element("message", attribute("from", from.Name)+attribute("id", from.ID), text)
}

// Reminder is Wilco's own word.
func Reminder(text string) string { return element("reminder", "", text) }

// Quoted is text to be read as data, with where it came from.
func Quoted(source, text string) string { return element("quoted", attribute("source", source), text) }

// Skill is instructions that the team has installed. The folder may be empty.
func Skill(name, folder, text string) string {
	attributes := attribute("name", name)
	if folder != "" {
		text = "Paths here are relative to the skill's folder, which you can read and run scripts from: " + folder + "\n\n" + text
	}
	return element("skill", attributes, text)
}

// Earlier is a message from before Wilco joined the thread.
func Earlier(q wire.Quote) string { return quotedMessage("earlier in this thread", q) }

// Cited is a message that the next one forwards or replies to.
func Cited(q wire.Quote) string { return quotedMessage("cited in the next message", q) }

func quotedMessage(where string, q wire.Quote) string {
	author := q.Author
	if q.Bot {
		author = "the bot " + author
	}
	return Quoted(fmt.Sprintf("%s, by %s at %s", where, author, q.At.UTC().Format(time.RFC3339)), q.Text)
}

var modes = map[gate.Mode]string{
	gate.Plan:     "only reading is allowed, so investigate and propose",
	gate.Manual:   "reads run at once; edits and other commands wait for approval",
	gate.CodeOnly: "reads and edits run at once; other commands wait for approval",
	gate.Auto:     "calls run at once, unless a rule says otherwise",
}

// DescribeMode says in a few words what a mode lets through.
func DescribeMode(mode gate.Mode) string { return modes[mode] }

// Facts are the things that change during a session. The model is told them
// again whenever they differ.
func Facts(now time.Time, mode gate.Mode, hasSource bool) string {
	workspace := "The workspace started as an empty folder."
	if hasSource {
		workspace = "The workspace is a private copy of the team's project."
	}
	return fmt.Sprintf("Today is %s (UTC). %s The mode is %s: %s.", now.UTC().Format("Monday, 2 January 2006"), workspace, mode, DescribeMode(mode))
}
