package dispatcher

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/storage"
)

const claimKey = "claim"

// Directory says who has which rights: the people of the configuration or, if
// it names nobody, the one who claimed the server.
type Directory struct {
	Configured gate.People
	Records    storage.Records
}

type claimRecord struct {
	CodeHash string `json:"code_hash,omitempty"`
	Admin    string `json:"admin,omitempty"`
	Request  string `json:"request,omitempty"` // that claimed it, which may be delivered again
}

// People returns the lists in force.
func (d *Directory) People(ctx context.Context) (gate.People, error) {
	if !d.Configured.Empty() {
		return d.Configured, nil
	}
	claim, _, err := ReadRecord[claimRecord](ctx, d.Records, claimKey)
	if err != nil || claim.Admin == "" {
		return gate.People{}, err
	}
	return gate.People{Admins: []string{claim.Admin}, Links: d.Configured.Links}, nil
}

// Allows reports whether a person has any rights.
func (d *Directory) Allows(ctx context.Context, p wire.Person) (bool, error) {
	rights, err := d.RightsOf(ctx, p)
	return rights.Any, err
}

// Rights is a person's role, for a bot, which does not know the gate.
type Rights struct {
	Role       string
	Any, Admin bool
}

// RightsOf gives a person's rights under the lists in force.
func (d *Directory) RightsOf(ctx context.Context, p wire.Person) (Rights, error) {
	people, err := d.People(ctx)
	role := RoleOf(people, p)
	return Rights{Role: role.String(), Any: role > gate.Nobody, Admin: role >= gate.Admin}, err
}

// RoleOf gives a person's role under the given lists.
func RoleOf(people gate.People, p wire.Person) gate.Role {
	if p.ID == wire.Operator {
		return gate.Admin
	}
	// A token that is linked to a person has their id among its groups.
	if p.Platform() == wire.Webhook || p.Platform() == wire.Token && len(p.Groups) == 0 {
		return gate.User
	}
	return people.RoleOf(IdentityOf(p))
}

// IdentityOf gives what the gate needs to know of a person.
func IdentityOf(p wire.Person) gate.Identity {
	return gate.Identity{ID: p.ID, Groups: p.Groups, Member: p.Standing == wire.Member, Anonymous: p.ID == wire.Operator || p.Platform() == wire.Token}
}

// NewClaimCode replaces any earlier code. It returns "" when somebody already
// has rights.
func (d *Directory) NewClaimCode(ctx context.Context) (string, error) {
	if !d.Configured.Empty() {
		return "", nil
	}
	for {
		claim, version, err := ReadRecord[claimRecord](ctx, d.Records, claimKey)
		if err != nil || claim.Admin != "" {
			return "", err
		}
		random := rand.Text() // 16 of its characters hold 80 bits, too many to guess
		code := random[:4] + "-" + random[4:8] + "-" + random[8:12] + "-" + random[12:16]
		if err := writeRecord(ctx, d.Records, claimKey, version, claimRecord{CodeHash: hashCode(code)}, 0); !errors.Is(err, storage.ErrConflict) {
			return code, err
		}
	}
}

// hashCode forgives what chat clients and typists do to a code.
func hashCode(code string) string {
	code = strings.Map(func(r rune) rune {
		if (r >= 'A' && r <= 'Z') || (r >= '0' && r <= '9') {
			return r
		}
		return -1
	}, strings.ToUpper(code))
	sum := sha256.Sum256([]byte(code))
	return hex.EncodeToString(sum[:])
}

// claim makes the first admin. Losing a race for the record is an error, so
// that the request comes again and finds the winner.
func (d *Dispatcher) claim(ctx context.Context, req wire.Request) error {
	claim, version, err := ReadRecord[claimRecord](ctx, d.Store, claimKey)
	switch {
	case err != nil:
		return err
	case req.From.ID == wire.Operator:
		return d.refuse(ctx, req, "You are already an admin here. Type the claim command in Slack or Discord, to become one there.")
	case !d.Directory.Configured.Empty():
		return d.refuse(ctx, req, "There is nothing to claim: people: in wilco.yaml says who has rights.")
	case claim.Request == req.ID:
	case claim.Admin != "":
		return d.refuse(ctx, req, "Wilco has already been claimed. Ask its admin to add you under people: in wilco.yaml.")
	case claim.CodeHash != hashCode(req.Command.Args):
		return d.refuse(ctx, req, "That is not the code. Use the one that wilco serve printed at its latest start.")
	default:
		if err := d.auditPolicy(ctx, req, "claim"); err != nil {
			return err
		}
		if err := writeRecord(ctx, d.Store, claimKey, version, claimRecord{Admin: req.From.ID, Request: req.ID}, 0); err != nil {
			return err
		}
	}
	return d.tell(ctx, req, wire.Private{Text: fmt.Sprintf(
		"You are now Wilco's admin. To let others in, add people: to wilco.yaml and restart. That list replaces this claim, so keep yourself in it: admins: [%q]", req.From.ID)})
}
