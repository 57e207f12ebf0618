package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

// Role is a person's rights. Each includes those before it.
type Role int

// The roles. Their numbers are stored.
const (
	Nobody Role = iota
	User
	Approver
	Admin
)

func (r Role) String() string {
	return [...]string{"nobody", "user", "approver", "admin"}[r]
}

// Identity is who someone is, as their platform vouched.
type Identity struct {
	ID     string
	Groups []string
	Member bool // a full member: no guest, outsider or bot
	// Anonymous marks a shared sign-in, which could be anyone, so it is not
	// one of several approvers unless it is linked to a person.
	Anonymous bool
}

// In reports whether a list names the person, one of their groups, or all
// members of their platform.
func (id Identity) In(list []string) bool {
	platform, _, _ := strings.Cut(id.ID, ":")
	return slices.ContainsFunc(list, func(entry string) bool {
		return entry == id.ID || slices.Contains(id.Groups, entry) || (id.Member && entry == platform+":*")
	})
}

// People lists who has each role.
type People struct {
	Admins, Approvers, Users []string
	Links                    Links
}

// Links holds sets of ids that are each one person. To the gate, a link gives no
// rights: it only keeps that person from counting twice.
type Links [][]string

// person gives one id for all of a person's, and whether a link says so.
func (l Links) person(id string) (_ string, linked bool) {
	ids := l.Of(id)
	return ids[0], len(ids) > 1
}

// Of gives all of a person's ids, always in the same order.
func (l Links) Of(id string) []string {
	for _, ids := range l {
		if slices.Contains(ids, id) {
			return ids
		}
	}
	return []string{id}
}

func (l Links) same(a, b string) bool {
	a, _ = l.person(a)
	b, _ = l.person(b)
	return a == b
}

// Empty reports whether nobody is listed.
func (p People) Empty() bool { return len(p.Admins)+len(p.Approvers)+len(p.Users) == 0 }

// RoleOf gives the highest role that lists the person.
func (p People) RoleOf(id Identity) Role {
	switch {
	case id.In(p.Admins):
		return Admin
	case id.In(p.Approvers):
		return Approver
	case id.In(p.Users):
		return User
	}
	return Nobody
}

var personEntry = lazyre.New(`^(slack:(\*|[UW][A-Z0-9]+)|slack-group:S[A-Z0-9]+|discord:(\*|[0-9]+)|discord-role:[0-9]+)$`)

// ParsePerson gives the canonical spelling of an entry in a list of people.
func ParsePerson(entry string) (string, error) {
	kind, id, _ := strings.Cut(entry, ":")
	canonical := strings.ToLower(strings.TrimSpace(kind)) + ":" + strings.ToUpper(strings.TrimSpace(id))
	if !personEntry.MatchString(canonical) {
		return "", fmt.Errorf("%q names nobody; use an id, not a name: slack:U…, slack-group:S…, discord:NUMBER, discord-role:NUMBER, slack:* or discord:*", entry)
	}
	return canonical, nil
}

// IsGroup reports whether an entry may stand for more than one person.
func IsGroup(entry string) bool { return strings.ContainsAny(entry, "-*") }
