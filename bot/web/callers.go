package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
)

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// identify gives the id of the operator or of a named token.
func (s *Server) identify(r *http.Request) (string, error) {
	if !s.hasToken(r) && strings.HasPrefix(bearer(r), tokenPrefix) {
		return s.namedToken(r)
	}
	return wire.Operator, s.authorize(r)
}

// shared is open for the operator and for named tokens.
func (s *Server) shared(serve func(http.ResponseWriter, *http.Request, wire.Person) error) http.HandlerFunc {
	return s.open(func(w http.ResponseWriter, r *http.Request) error {
		id, err := s.identify(r)
		if err != nil {
			return err
		} else if id == wire.Operator {
			return serve(w, r, operator)
		}
		if calls, err := s.deps.Store.Add(r.Context(), "api-calls:"+id, 1, time.Minute); err != nil {
			return err
		} else if calls > callsAMinute {
			w.Header().Set("Retry-After", "60")
			return refusal{http.StatusTooManyRequests, fmt.Sprintf("A token may make %d calls a minute. Try again in a minute.", callsAMinute)}
		}
		caller, err := s.describeToken(r.Context(), id, false)
		if err != nil {
			return err
		}
		return serve(w, r, caller)
	})
}

// onServer is open only for the token in the data folder, which no browser has.
func (s *Server) onServer(serve endpoint) http.HandlerFunc {
	return s.open(func(w http.ResponseWriter, r *http.Request) error {
		if _, err := s.identify(r); err != nil {
			return err
		} else if !s.hasToken(r) {
			return refusal{http.StatusForbidden, "Only `wilco token` or `wilco plugin`, run where the server runs and without WILCO_TOKEN, can do that."}
		}
		return serve(w, r)
	})
}

// linked gives the person in Slack or Discord that the configuration links a token to, if any.
func (s *Server) linked(id string) string {
	for _, ids := range s.config.Links {
		i := slices.IndexFunc(ids, func(id string) bool {
			platform := wire.Person{ID: id}.Platform()
			return platform == wire.Slack || platform == wire.Discord
		})
		if i >= 0 && slices.Contains(ids, id) {
			return ids[i]
		}
	}
	return ""
}

// describeToken puts a linked token in every list that names its person, and in no other.
func (s *Server) describeToken(ctx context.Context, id string, fresh bool) (wire.Person, error) {
	token := wire.Person{ID: id, Name: "token " + strings.TrimPrefix(id, tokenID(""))}
	person := wire.Person{ID: s.linked(id)}
	if person.ID == "" {
		return token, nil
	}
	refused := refusal{http.StatusForbidden, "This token has the rights of " + person.ID + ", who has none here. Change people: in wilco.yaml."}
	lookUp := s.config.LookUps[person.Platform()]
	if lookUp == nil {
		return token, refused
	}
	person, err := lookUp(ctx, person.ID, "", fresh)
	if err != nil {
		return token, err
	} else if person.ID == "" {
		return token, refused
	}
	token.Name = person.Name + " (" + token.Name + ")"
	if token.Groups = append(slices.Clip(person.Groups), person.ID); person.Standing == wire.Member {
		token.Groups = append(token.Groups, string(person.Platform())+":*")
	}
	if allowed, err := s.deps.Allowed(ctx, token); err != nil || allowed {
		return token, err
	}
	return token, refused
}

// LookUp is the dispatcher.LookUp of the operator and the named tokens.
func (s *Server) LookUp(ctx context.Context, id, _ string, fresh bool) (wire.Person, error) {
	if id == wire.Operator {
		return operator, nil
	}
	tokens, err := s.readTokens(ctx)
	if err != nil || tokens.index(strings.TrimPrefix(id, tokenID(""))) < 0 {
		return wire.Person{}, err
	}
	token, err := s.describeToken(ctx, id, fresh)
	if errors.As(err, new(refusal)) {
		return wire.Person{}, nil
	}
	return token, err
}
