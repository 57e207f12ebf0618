package bot

import (
	"fmt"
	"strings"

	"github.com/wilco/wilco/dispatcher/wire"
)

// card keeps all that changes in its last block. A long card takes several
// messages, and only the last of them is ever edited.
func (v *View) card(c *wire.Card) {
	v.add(Heading, "Approval request")
	v.add(Small, "Asked by "+who(c.Requesters...)+through(c.Task)+origin(c.Origin))
	for i, call := range c.Calls {
		title := visibleLine(call.Title)
		if title == "" {
			title = visibleLine(call.Tool)
		}
		if len(c.Calls) > 1 {
			title = fmt.Sprintf("%d. %s", i+1, title)
		}
		v.add(Plain, title)
		v.code(Visible(call.Body), call.Language)
		for _, script := range call.Scripts {
			v.script(script)
		}
		if call.Why != "" {
			v.add(Small, "Why it asks: "+visibleLine(call.Why))
		}
		if len(call.Grants) > 0 {
			v.add(Plain, "Also grants: "+visibleLine(strings.Join(call.Grants, ", ")))
		}
	}
	if len(c.Offer) > 0 {
		v.add(Small, fmt.Sprintf("“%s” adds: %s", grantLabel(c), visibleLine(strings.Join(c.Offer, ", "))))
	}
	v.add(Plain, cardStatus(c))
	if c.Outcome == wire.Pending {
		v.Ping = c.Approvers
		v.Buttons = []Button{
			{Label: "Approve", Style: Primary, Press: wire.Press{Action: wire.Approve, Target: c.ID}},
			{Label: "Deny", Style: Danger, Press: wire.Press{Action: wire.Deny, Target: c.ID}},
			formButton("Deny with reason", wire.Press{Action: wire.Deny, Target: c.ID}),
		}
		if len(c.Offer) > 0 {
			v.Buttons = append(v.Buttons, Button{Label: grantLabel(c), Press: wire.Press{Action: wire.Grant, Target: c.ID}})
		}
		if c.InWorkflow {
			v.Buttons = append(v.Buttons, Button{Label: "Stop", Press: wire.Press{Action: wire.StopTurn, Target: c.ID}})
		}
	}
}

func (v *View) script(s wire.Script) {
	switch runs := "It runs " + visibleLine(s.Name); {
	case s.Unseen != "":
		v.add(Plain, runs+", which is not shown: "+s.Unseen+".")
	case s.Text == "":
		v.add(Plain, runs+", which is empty.")
	default:
		v.add(Plain, runs+":")
		v.code(Visible(s.Text), "")
	}
}

func grantLabel(c *wire.Card) string { return "Allow for this " + grantScope(c) }

func grantScope(c *wire.Card) string {
	if c.InWorkflow {
		return "run"
	}
	return "thread"
}

func through(task string) string {
	if task == "" {
		return ""
	}
	return ", through task " + visibleLine(task)
}

// origin says where the request behind a copy of a card was made.
func origin(thread *wire.Thread) string {
	switch {
	case thread == nil:
		return ""
	case thread.Platform == wire.Web:
		return ", in the web chat"
	case thread.Direct:
		return ", in a direct message"
	}
	return ", in channel " + thread.ChannelKey()
}

func cardStatus(c *wire.Card) string {
	var status string
	switch c.Outcome {
	case wire.Pending:
		status = "Needs " + count(int64(max(c.Quorum, 1)), "approval") + "."
		if len(c.Approvals) > 0 {
			status += fmt.Sprintf(" %d so far: %s.", len(c.Approvals), who(c.Approvals...))
		}
		return status + " Expires " + c.Expires.UTC().Format("2 Jan 15:04 MST") + "."
	case wire.Approved:
		if status = "✓ Approved by " + who(c.Approvals...); c.Granted {
			status += ", for the rest of this " + grantScope(c)
		}
		return status + "."
	case wire.Denied:
		status = "✗ Denied" + by(c.By) + "."
	case wire.Expired:
		status = "Expired. Nothing ran."
	default:
		if c.Granted {
			return "✓ Covered by a grant" + by(c.By) + "."
		}
		status = "Withdrawn" + by(c.By) + ". Nothing ran."
	}
	if c.Reason != "" {
		status += " Reason: " + Visible(oneLine(c.Reason, 300))
	}
	return status
}

func by(p *wire.Person) string {
	if p == nil {
		return ""
	}
	return " by " + who(*p)
}
