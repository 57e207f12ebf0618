package web

import (
	"net/http"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
)

var (
	errNoRights = refusal{http.StatusForbidden, "You may no longer use Wilco. Ask an admin to add you under people: in wilco.yaml."}
	errUnsure   = refusal{http.StatusServiceUnavailable, "The chat service has not confirmed what you may see. Try again; the server's log has the cause."}
)

// viewer is one request to the console, and who makes it.
type viewer struct {
	*Server
	wire.Person
	rights dispatcher.Rights
	w      http.ResponseWriter
	r      *http.Request

	sights map[wire.Thread]sighting
	unsure bool // something was withheld because the platform did not answer
}

type sighting struct {
	name string
	seen bool
}

// viewerOf takes nothing from a sign-in but the person's id.
func (s *Server) viewerOf(w http.ResponseWriter, r *http.Request) (*viewer, error) {
	id, err := s.signedIn(r)
	if err != nil {
		return nil, err
	}
	v := &viewer{Server: s, Person: wire.Person{ID: id}, w: w, r: r, sights: map[wire.Thread]sighting{}}
	return v, v.lookUp("", false)
}

func (v *viewer) lookUp(team string, fresh bool) error {
	person := operator
	if v.ID != wire.Operator {
		lookUp := v.config.LookUps[v.Platform()]
		if lookUp == nil {
			return errNoRights
		}
		var err error
		if person, err = lookUp(v.r.Context(), v.ID, team, fresh); err != nil {
			v.doubt(err)
			return errUnsure
		}
	}
	rights, err := v.config.Rights(v.r.Context(), person)
	if err != nil {
		return err
	}
	if v.rights = rights; person.ID != v.ID || person.Standing == wire.Bot || !rights.Any {
		return errNoRights
	}
	v.Person = person
	return nil
}

func (v *viewer) doubt(err error) {
	if !v.unsure && v.r.Context().Err() == nil {
		v.deps.Log.Warn("the console withheld what the platform did not confirm", "person", v.ID, "error", err)
	}
	v.unsure = true
}

func (v *viewer) unseen() error {
	if v.unsure {
		return errUnsure
	}
	return errUnseen
}

func (v *viewer) sees(place wire.Place) bool    { return v.look(place).seen }
func (v *viewer) where(place wire.Place) string { return v.look(place).name }

// look is the one rule for what the console shows. A role has no part in it.
func (v *viewer) look(place wire.Place) sighting {
	thread := place.Thread
	switch {
	case thread.Platform != v.Platform():
		return sighting{}
	case thread.Platform == wire.Web:
		return sighting{"Web chat", true}
	case thread.Direct:
		return sighting{"Direct message", place.Owner == v.ID}
	case !thread.Private: // as visible as its channel
		thread = wire.ChannelAt(thread.ChannelKey())
	}
	known, asked := v.sights[thread]
	if sees := v.config.Sees[thread.Platform]; !asked && sees != nil {
		if name, seen, err := sees(v.r.Context(), v.Person, thread); err != nil {
			v.doubt(err)
		} else if seen {
			known = sighting{"#" + name, true}
		}
		v.sights[thread] = known
	}
	return known
}

type identity struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Role string `json:"role"`
}

func (v *viewer) me() (identity, error) { return identity{v.ID, v.Name, v.rights.Role}, nil }
