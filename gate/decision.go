// Package gate decides whether a tool call is allowed, asks or is denied, and
// whether a set of votes settles an ask. It changes nothing, and looks at
// files only through the Workspace that it is given.
package gate

import (
	"encoding/json"
	"time"
)

// Verdict is the gate's answer.
type Verdict string

// The verdicts.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Call is a use of a tool, with Claude Code's names and inputs.
type Call struct {
	Tool  string
	Input json.RawMessage
	// Indirect marks a tool that acts only through other calls, each gated in its turn.
	Indirect bool
	// Debugging goes with a call to dap.
	Debugging *Debugging
}

// Rules is a policy as the configuration spells it.
type Rules struct {
	Allow, Observe, Ask, Deny []string
	Approvals                 []ApprovalRule
	// Hosts are those that commands and WebFetch may reach without asking.
	Hosts       []string
	Credentials []CredentialRule
}

// CredentialRule ties secrets, by name, and hosts to the commands that match.
// It allows nothing by itself.
type CredentialRule struct {
	Match          string
	Secrets, Hosts []string
}

// ApprovalRule makes matching calls ask in every mode.
type ApprovalRule struct {
	Match string
	Need
}

// Need is who must approve.
type Need struct {
	Quorum int      `json:"quorum"`
	From   []string `json:"from,omitempty"` // empty means the approvers
	// Channel is where else the card goes, and Remind how long it waits before
	// the approvers are reminded. The gate only passes them on.
	Channel string        `json:"channel,omitempty"`
	Remind  time.Duration `json:"remind,omitempty"`
}

// Decision is a verdict and what follows from it.
type Decision struct {
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"` // one plain sentence
	// ReadOnly says that the call is proven to change nothing, so that it may
	// run beside others and again after a crash. An observe rule is no proof.
	ReadOnly bool `json:"read_only,omitempty"`
	// Needs has one element for each approvals rule that matched; all must be
	// met. When it is empty, any one approver settles an ask.
	Needs []Need `json:"needs,omitempty"`
	// Hosts are those that this call names and may reach once it runs, beyond
	// the ones that the policy always allows. Policy.Reaches applies them.
	Hosts []string `json:"hosts,omitempty"`
	// Scripts are the workspace files that a command would execute, relative
	// to the root. An approval covers their content.
	Scripts []string `json:"scripts,omitempty"`
	// Secrets names those that the command is given once it runs.
	Secrets []string `json:"secrets,omitempty"`
	// Hint tells the model why a command that matches a credentials rule does
	// not get the credentials.
	Hint string `json:"hint,omitempty"`
	// Unmatched says that a Bash call asks only because of the mode, so that a
	// judge may clear it.
	Unmatched bool `json:"unmatched,omitempty"`
}

// Grants names what the call receives for its one run.
func (d Decision) Grants() (grants []string) {
	for _, host := range d.Hosts {
		grants = append(grants, "host "+host)
	}
	for _, secret := range d.Secrets {
		grants = append(grants, "secret "+secret)
	}
	return grants
}
