package agentworker

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// auditDetailBytes is how much of a result its record keeps. The log has it all.
const auditDetailBytes = 500

// auditEvent derives an event's audit records, from the state as it is before
// the event. They are committed with it, so nothing happens off the record.
func (r *run) auditEvent(e session.Event) {
	switch t := r.state.Turn; {
	case e.Decided != nil:
		d := e.Decided
		record := r.aboutCall(audit.Decision, d.Call)
		record.Input, record.Mode, record.Verdict = t.Calls[d.Call].Input, d.Mode, d.Decision.Verdict
		record.Detail, record.Grants = d.Decision.Reason, grantsOf(d.Decision)
		if r.state.Mode != "" || d.Mode != r.settings().Mode {
			record.Outcome = audit.ThreadMode
		}
		if r.bench != nil {
			record.Workspace = r.bench.Dir
		}
		r.audit(record)
	case e.Judged != nil:
		record := r.aboutCall(audit.Settlement, e.Judged.Call)
		record.Detail = fmt.Sprintf("p=%.2f: %s", e.Judged.P, e.Judged.Why)
		if record.Outcome = "not-cleared"; e.Judged.Cleared != "" {
			record.Outcome, record.Deciders = "cleared", []string{"judge:" + e.Judged.Model.String()}
		}
		r.audit(record)
	case e.Voted != nil:
		r.auditPress(e.Voted)
	case e.Settled != nil && t.Card != nil:
		r.auditSettlement(e.Settled)
	case e.Intended != nil:
		r.audit(r.aboutCall(audit.Intent, e.Intended.Call))
	case e.Finished != nil:
		r.auditResult(e.Finished)
	case e.ModeSet != nil:
		r.auditPolicy(e.ModeSet.By, "mode", string(e.ModeSet.Mode))
	case e.ModelSet != nil:
		r.auditPolicy(e.ModelSet.By, "model", e.ModelSet.Model.String())
	case e.AgentSet != nil:
		r.auditPolicy(e.AgentSet.By, "agent", describeAgent(e.AgentSet.Agent))
	case e.Planning != nil:
		r.auditPolicy(e.Planning.By, "planning", strconv.FormatBool(e.Planning.On))
	case e.Granted != nil:
		r.auditPolicy(e.Granted.By, "grant", strings.Join(e.Granted.Rules, ", "))
	case e.Revoked != nil:
		r.auditPolicy(e.Revoked.By, "revoke", strings.Join(e.Revoked.Rules, ", "))
	}
}

func (r *run) audit(record audit.Record) {
	record.At, record.Session, record.Channel = time.Now(), r.hold.Session, wire.ChannelOf(r.hold.Session)
	r.records = append(r.records, record)
}

func (r *run) aboutCall(kind audit.Kind, index int) audit.Record {
	t := r.state.Turn
	starter := t.First.Request.From
	return audit.Record{
		Kind: kind, Turn: t.ID, Call: r.auditID(index), Tool: t.Calls[index].Name,
		Actor: starter.ID, ActorName: starter.Name, Requesters: t.RequesterIDs(),
	}
}

// auditID ties a call's records together, also when it goes to the background.
func (r *run) auditID(index int) string {
	if command := r.state.Command(); command != nil {
		return command.AuditID
	}
	return fmt.Sprintf("%s.%d.%d", r.state.Turn.ID, r.state.Turn.Steps, index)
}

func (r *run) auditPress(v *session.Voted) {
	record := audit.Record{
		Kind: audit.Vote, Actor: v.By.ID, ActorName: v.By.Name, Card: v.Press.Target,
		Outcome: string(v.Press.Action), Detail: v.Press.Text,
	}
	if v.Refused != "" {
		record.Kind, record.Detail = audit.RefusedPress, v.Refused
	} else if v.Press.Action == wire.Choose || v.Press.Action == wire.StopTurn {
		return // neither is a vote
	}
	r.audit(record)
}

func (r *run) auditSettlement(settled *session.Settled) {
	t := r.state.Turn
	var deciders []string
	if settled.Outcome == wire.Approved {
		for _, approval := range t.Approvals {
			deciders = append(deciders, approval.ID)
		}
	} else if settled.By != nil {
		deciders = []string{settled.By.ID}
	}
	for _, cover := range t.Card.Covers {
		record := r.aboutCall(audit.Settlement, cover.Call)
		record.Card, record.Outcome, record.Deciders, record.Detail = t.Card.ID, string(settled.Outcome), deciders, settled.Text
		r.audit(record)
	}
}

func (r *run) auditResult(f *session.Finished) {
	call, text := r.state.Turn.Calls[f.Call], f.Result.Text
	record := r.aboutCall(audit.Result, f.Call)
	record.Detail = strings.ToValidUTF8(text[:min(len(text), auditDetailBytes)], "")
	if call.Decision == nil { // it never reached the gate
		record.Input = call.Input
	}
	record.Outcome = outcomeOf(f)
	r.audit(record)
}

func outcomeOf(f *session.Finished) string {
	switch {
	case f.Unknown != "":
		return audit.Unknown
	case f.NotRun:
		return audit.NotRun
	case f.Result.IsError:
		return audit.Error
	}
	return audit.OK
}

func (r *run) auditPolicy(by wire.Person, change, detail string) {
	r.audit(audit.Record{Kind: audit.Policy, Actor: by.ID, ActorName: by.Name, Outcome: change, Detail: detail})
}

// grantsOf names what a call receives for its one run.
func grantsOf(d gate.Decision) (grants []string) {
	for _, host := range d.Hosts {
		grants = append(grants, "host "+host)
	}
	for _, secret := range d.Secrets {
		grants = append(grants, "secret "+secret)
	}
	return grants
}
