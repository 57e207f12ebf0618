package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/lazyre"
)

// ErrUnsure marks a push that may or may not have taken effect.
var ErrUnsure = errors.New("the push was cut off")

var (
	rejectedRef  = lazyre.New(`(?m)^!\t\S+\t(\[(?:remote )?rejected\].*)`)
	refusedLogin = lazyre.New(`Authentication failed|returned error: 4\d\d|repository '.*' not found`)
)

// Push moves the workspace's branch to Commit, if it is still at Remote.
func (o *Outgoing) Push(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, creationTimeout)
	defer cancel()
	l := o.lease
	if o.Remote != o.Commit {
		// Noted first, so that a push that is cut off is still known as this workspace's own.
		if err := l.locked(ctx, o.noteSent); err != nil {
			return err
		}
		if err := o.send(ctx); err != nil {
			return err
		}
	}
	// If this fails, the work still counts as unpushed, which loses nothing.
	_ = l.locked(ctx, func(ctx context.Context) error {
		_, err := l.checkpoint(ctx, func(next *head) {
			next.Pushed = o.Commit
			next.Unpushed = next.Partial || next.Unpushed && !isPushed(l.Dir, l.chain.current, l.chain.elsewhere(*next))
		})
		return err
	})
	return nil
}

// elsewhere lists the commits that a remote is known to have.
func (c *chain) elsewhere(h head) []string {
	if h.Pushed == "" {
		return c.links[0].Origin.Tips
	}
	return append(slices.Clone(c.links[0].Origin.Tips), h.Pushed)
}

func (o *Outgoing) noteSent(ctx context.Context) error {
	next := o.lease.head
	next.Sent = append(slices.DeleteFunc(slices.Clone(next.Sent), func(id string) bool { return id != o.Remote }), o.Commit)
	return o.lease.commit(ctx, next)
}

func (o *Outgoing) send(ctx context.Context) error {
	branch := "refs/heads/" + o.lease.Branch()
	report := clip.Start{Limit: MaxPatchBytes}
	_, err := o.reaching().writing(&report).run(ctx, "push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no",
		"--force-with-lease="+branch+":"+o.Remote, "--", o.to.location, o.Commit+":"+branch)
	switch rejected := rejectedRef.FindStringSubmatch(string(report.Kept)); {
	case err == nil:
		return nil
	case rejected != nil && strings.Contains(rejected[1], "stale info"):
		return errors.New("someone moved the branch just now, so nothing was pushed; make the call again")
	case rejected != nil:
		return fmt.Errorf("nothing was pushed: %.300s; change the commits, or have an admin check the repository's rules and the token's permissions", rejected[1])
	case refusedLogin.MatchString(err.Error()):
		return fmt.Errorf("nothing was pushed (%w); an admin should check that the token may write the repository's contents", err)
	}
	return fmt.Errorf("%w: %w", ErrUnsure, err)
}
