// Package auditing derives audit records from a session's events.
package auditing

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/dispatcher/wire"
)

// detailBytes is how much of a result its record keeps. The log has it all.
const detailBytes = 500

// RecordsOf takes the state as it is before the event. The caller adds when and where it happened.
func RecordsOf(s *session.State, e session.Event) []audit.Record {
	switch t := s.Turn; {
	case e.Decided != nil:
		d := e.Decided
		record := aboutCall(s, audit.Decision, d.Call)
		record.Input, record.Mode, record.Verdict = t.Calls[d.Call].Input, d.Mode, d.Decision.Verdict
		record.Detail, record.Grants = d.Decision.Reason, d.Decision.Grants()
		return []audit.Record{record}
	case e.Judged != nil:
		record := aboutCall(s, audit.Settlement, e.Judged.Call)
		record.Detail = fmt.Sprintf("p=%.2f: %s", e.Judged.P, e.Judged.Why)
		if record.Outcome = "not-cleared"; e.Judged.Cleared != "" {
			record.Outcome, record.Deciders = "cleared", []string{"judge:" + e.Judged.Model.String()}
		}
		return []audit.Record{record}
	case e.Voted != nil:
		return ofPress(e.Voted)
	case e.Settled != nil && t.Card != nil:
		return ofSettlement(s, e.Settled)
	case e.Intended != nil:
		return []audit.Record{aboutCall(s, audit.Intent, e.Intended.Call)}
	case e.Finished != nil:
		return ofResult(s, e.Finished)
	case e.ModeSet != nil:
		return []audit.Record{Policy(e.ModeSet.By, "mode", string(e.ModeSet.Mode))}
	case e.ModelSet != nil:
		return []audit.Record{Policy(e.ModelSet.By, "model", e.ModelSet.Model.String())}
	case e.AgentSet != nil:
		return []audit.Record{Policy(e.AgentSet.By, "agent", e.AgentSet.Agent.Label())}
	case e.Planning != nil:
		return []audit.Record{Policy(e.Planning.By, "planning", strconv.FormatBool(e.Planning.On))}
	case e.Granted != nil:
		return []audit.Record{Policy(e.Granted.By, "grant", strings.Join(e.Granted.Rules, ", "))}
	case e.Revoked != nil:
		return []audit.Record{Policy(e.Revoked.By, "revoke", strings.Join(e.Revoked.Rules, ", "))}
	}
	return nil
}

func aboutCall(s *session.State, kind audit.Kind, index int) audit.Record {
	t := s.Turn
	starter := t.First.Request.From
	return audit.Record{
		Kind: kind, Turn: t.ID, Call: CallID(s, index), Tool: t.Calls[index].Name,
		Actor: starter.ID, ActorName: starter.Name, Requesters: t.RequesterIDs(),
	}
}

// CallID ties a call's records together, also when it goes to the background.
func CallID(s *session.State, index int) string {
	if command := s.Command(); command != nil {
		return command.AuditID
	}
	return fmt.Sprintf("%s.%d.%d", s.Turn.ID, s.Turn.Steps, index)
}

func ofPress(v *session.Voted) []audit.Record {
	record := audit.Record{
		Kind: audit.Vote, Actor: v.By.ID, ActorName: v.By.Name, Card: v.Press.Target,
		Outcome: string(v.Press.Action), Detail: v.Press.Text,
	}
	if v.Refused != "" {
		record.Kind, record.Detail = audit.RefusedPress, v.Refused
	} else if v.Press.Action == wire.Choose || v.Press.Action == wire.StopTurn {
		return nil // neither is a vote
	}
	return []audit.Record{record}
}

func ofSettlement(s *session.State, settled *session.Settled) (records []audit.Record) {
	t := s.Turn
	var deciders []string
	if settled.Outcome == wire.Approved {
		for _, approval := range t.Approvals {
			deciders = append(deciders, approval.ID)
		}
	} else if settled.By != nil {
		deciders = []string{settled.By.ID}
	}
	for _, cover := range t.Card.Covers {
		record := aboutCall(s, audit.Settlement, cover.Call)
		record.Card, record.Outcome, record.Deciders, record.Detail = t.Card.ID, string(settled.Outcome), deciders, settled.Text
		records = append(records, record)
	}
	return records
}

func ofResult(s *session.State, f *session.Finished) []audit.Record {
	call, text := s.Turn.Calls[f.Call], f.Result.Text
	record := aboutCall(s, audit.Result, f.Call)
	record.Detail = strings.ToValidUTF8(text[:min(len(text), detailBytes)], "")
	if call.Decision == nil { // it never reached the gate
		record.Input = call.Input
	}
	record.Outcome = OutcomeOf(f)
	return []audit.Record{record}
}

// OutcomeOf says in one word how a call ended.
func OutcomeOf(f *session.Finished) string {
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

// Policy is the record of a change that a person made.
func Policy(by wire.Person, change, detail string) audit.Record {
	return audit.Record{Kind: audit.Policy, Actor: by.ID, ActorName: by.Name, Outcome: change, Detail: detail}
}
