package agentworker

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const maxGrants = 200

// grantOffer gives the rules that would allow a card's calls for the rest of the
// thread, or nil unless narrow ones do that for every one of them.
func (r *run) grantOffer(calls []*pending) (rules []string) {
	policy, where, err := r.policy(r.state.Thread)
	if err != nil {
		return nil
	}
	for _, p := range calls {
		if p.doubted || len(p.gated) != 1 || len(p.decision.Needs) > 0 || len(p.decision.Grants()) > 0 {
			return nil
		}
		narrow := gate.NarrowRules(p.gated[0], where)
		widened, err := policy.With(gate.Rules{Allow: narrow})
		if err != nil || len(narrow) == 0 || widened.Decide(r.mode(), p.gated[0], where).Verdict != gate.Allow {
			return nil
		}
		rules = append(rules, narrow...)
	}
	slices.Sort(rules)
	if rules = slices.Compact(rules); len(r.state.Grants)+len(rules) > maxGrants {
		return nil
	}
	return rules
}

func (r *run) listGrants(req wire.Request) {
	if len(r.state.Grants) == 0 {
		r.answer(req, "Nothing is allowed for this thread beyond the configuration.")
		return
	}
	lines := []string{"Allowed for the rest of this thread:"}
	for i, grant := range r.state.Grants {
		lines = append(lines, fmt.Sprintf("%d. %s, by %s", i+1, grant.Rule, grant.By.Name))
	}
	r.answer(req, strings.Join(append(lines, "Take one back with /wilco revoke NUMBER, or all with /wilco revoke all."), "\n"))
}

// revoke is open to every user, since it only tightens.
func (r *run) revoke(req wire.Request) {
	var rules []string
	for i, grant := range r.state.Grants {
		if which := req.Command.Args; strings.EqualFold(which, "all") || which == strconv.Itoa(i+1) || which == grant.Rule {
			rules = append(rules, grant.Rule)
		}
	}
	if len(rules) == 0 {
		r.whisper(req, "That names no grant of this thread. See them with /wilco grants, then give a number, or all.")
		return
	}
	r.record(session.Event{Revoked: &session.Granted{Rules: rules, By: req.From}})
	r.answer(req, fmt.Sprintf("%s revoked %s.", req.From.Name, strings.Join(rules, ", ")))
}

// grant adds rules for the thread, or for the workflow that this session works for.
func (r *run) grant(granted session.Granted) {
	if r.record(session.Event{Granted: &granted}); r.state.Child != nil && r.state.Workflow() == nil {
		r.mail(cmp.Or(r.state.Child.Run, session.Root(r.hold.Session)), session.Mail{Granted: &granted})
	}
}

// closeCoveredCard withdraws a card once grants made elsewhere in the tree cover
// all of it. The gate then decides its calls again.
func (r *run) closeCoveredCard() {
	t := r.state.Turn
	if t == nil || t.Card == nil || len(t.Card.Offer) == 0 {
		return
	}
	var by wire.Person
	for _, rule := range t.Card.Offer {
		i := slices.IndexFunc(r.state.Grants, func(g session.Grant) bool { return g.Rule == rule })
		if i < 0 {
			return
		}
		by = r.state.Grants[i].By
	}
	r.settle(session.Settled{Outcome: wire.Withdrawn, By: &by, Granted: true})
}
