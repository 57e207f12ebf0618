package agentworker

import (
	"context"
	"errors"

	"github.com/wilco/wilco/agentworker/github"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/gate"
)

// proposal is what one PullRequest call would publish. It goes with the bench,
// so it is made afresh after a wait, and a card is then compared with that.
type proposal struct {
	*github.Proposal
	of callAddress
}

type callAddress struct {
	turn        string
	step, index int
}

func (r *run) addressOf(p *pending) callAddress {
	return callAddress{r.state.Turn.ID, r.state.Turn.Steps, p.index}
}

// cannotPublish says why the session does not have the PullRequest tool, if it does not.
func (r *run) cannotPublish() error {
	if r.state.Child != nil {
		return errors.New("only the thread's own agent opens its pull request; commit the work, and say so in your answer")
	} else if r.settings().PullRequests == (github.Target{}) {
		return errors.New("pull requests are not set up for this channel; an admin can add pull_requests: to wilco.yaml")
	}
	return nil
}

// attachProposal completes a PullRequest call if it can, and gives any reason
// why a person must see it whatever the rules allow.
func (r *run) attachProposal(p *pending) (doubt string) {
	call, ok := p.tool.(*tools.PullRequest)
	if !ok || r.bench == nil || r.bench.proposal.Proposal == nil || r.bench.proposal.of != r.addressOf(p) {
		return ""
	}
	call.Proposal = r.bench.proposal.Proposal
	p.title = call.Title()
	return r.bench.proposal.Effects
}

func (p *pending) awaitsProposal() bool {
	call, ok := p.tool.(*tools.PullRequest)
	return ok && call.Proposal == nil && (p.decision.Verdict == gate.Ask || p.decision.Verdict == gate.Allow)
}

// propose reads the commits and GitHub, and changes neither.
func (r *run) propose(ctx context.Context, p *pending) error {
	// Otherwise each look at the switch would cost requests to GitHub.
	if p.call.Approved != "" || p.decision.Verdict == gate.Allow {
		if held, err := r.heldByPause(ctx); held {
			return err
		}
	}
	request := github.Request{
		Call: p.tool.(*tools.PullRequest), Target: r.settings().PullRequests, Workspace: r.bench.Lease,
		Source: r.settings().Workspace, Hidden: r.toolEnv(p).Unreadable, Secrets: r.Redact,
	}
	for _, requester := range r.state.Turn.Requesters {
		request.Requesters = append(request.Requesters, requester.Person)
	}
	r.bench.dropProposal()
	r.doing = "Reading the commits for a pull request"
	made := proposal{of: r.addressOf(p)}
	var problem error
	err := r.await(ctx, r.hold.Draining, func(ctx context.Context) { made.Proposal, problem = r.GitHub.Propose(ctx, request) })
	r.bench.proposal = made
	switch {
	case err != nil || problem == nil || r.interrupted():
		return err
	case transient(ctx, problem):
		return problem
	}
	r.refuseCall(p.index, "Not run: "+problem.Error())
	return nil
}

func (b *workbench) dropProposal() {
	if b.proposal.Proposal != nil {
		b.proposal.Close()
	}
	b.proposal = proposal{}
}
