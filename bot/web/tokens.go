package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/internal/lazyre"
	"github.com/wilco/wilco/storage"
)

const (
	tokensKey    = "api-tokens"
	tokensFormat = 1
	tokenPrefix  = "wilco_"
	maxTokens    = 100
	// callsAMinute bounds what one token may ask of all replicas together.
	callsAMinute = 600
)

var (
	tokenName = lazyre.New(`^[a-z0-9][a-z0-9-]{0,19}$`)

	errBadToken = refusal{http.StatusUnauthorized, "That token is unknown, or has been revoked. Make one with `wilco token create NAME`."}
)

// Token describes a named token.
type Token struct {
	Name   string    `json:"name"`
	Made   time.Time `json:"made"`
	Person string    `json:"person,omitempty"` // whom the configuration links it to
	Secret string    `json:"secret,omitempty"` // only in the answer that makes it
}

type storedToken struct {
	Name string    `json:"name"`
	Made time.Time `json:"made"`
	Hash string    `json:"hash"`
}

type tokenRecord struct {
	Format  int           `json:"format"`
	Tokens  []storedToken `json:"tokens"`
	version int64
}

func (t tokenRecord) index(name string) int {
	return slices.IndexFunc(t.Tokens, func(t storedToken) bool { return t.Name == name })
}

func tokenID(name string) string { return string(wire.Token) + ":" + name }

// readTokens voids those from before a restore, since the backup cannot know which were revoked.
func (s *Server) readTokens(ctx context.Context) (tokenRecord, error) {
	record, err := s.deps.Store.Get(ctx, tokensKey)
	tokens := tokenRecord{Format: tokensFormat, version: record.Version}
	if err == nil && record.Version > 0 {
		err = json.Unmarshal(record.Data, &tokens)
	}
	if err == nil && tokens.Format != tokensFormat {
		err = refusal{http.StatusServiceUnavailable, fmt.Sprintf("The API tokens are in format %d; upgrade this release.", tokens.Format)}
	}
	tokens.Tokens = slices.DeleteFunc(tokens.Tokens, func(t storedToken) bool { return t.Made.Before(s.config.Restored) })
	return tokens, err
}

func (s *Server) editTokens(ctx context.Context, edit func(*tokenRecord) error) error {
	for {
		tokens, err := s.readTokens(ctx)
		if err == nil {
			err = edit(&tokens)
		}
		if err != nil {
			return err
		}
		data, _ := json.Marshal(tokens) // strings and times always encode
		if err := s.deps.Store.Swap(ctx, tokensKey, tokens.version, data, 0); !errors.Is(err, storage.ErrConflict) {
			return err
		}
	}
}

// auditToken goes by way of a worker, since only those have the trail's key.
func (s *Server) auditToken(ctx context.Context, change string) error {
	return s.deps.Bus.Submit(ctx, wire.Request{
		ID: NewRequestID(), At: time.Now(), Thread: chatChannel, From: operator, Command: &wire.Command{Name: wire.TokenChanged, Args: change},
	})
}

func nameOf(r *http.Request) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(r.PathValue("name"))), tokenID(""))
}

func (s *Server) createToken(w http.ResponseWriter, r *http.Request) error {
	token := Token{Name: nameOf(r), Made: time.Now(), Secret: tokenPrefix + rand.Text()}
	if !tokenName.MatchString(token.Name) {
		return refusal{http.StatusBadRequest, "A token's name is 1 to 20 letters, digits or hyphens."}
	}
	err := s.editTokens(r.Context(), func(t *tokenRecord) error {
		if t.index(token.Name) >= 0 {
			return refusal{http.StatusConflict, "A token has that name. Revoke it first, or choose another name."}
		} else if len(t.Tokens) >= maxTokens {
			return refusal{http.StatusConflict, fmt.Sprintf("There are %d tokens, which is the limit. Revoke one first.", maxTokens)}
		}
		t.Tokens = append(t.Tokens, storedToken{token.Name, token.Made, secretKey("token", token.Secret)})
		return s.auditToken(r.Context(), "create "+tokenID(token.Name))
	})
	if err != nil {
		return err
	}
	return writeJSON(w, token)
}

// revokeToken works even if the audit record cannot be queued.
func (s *Server) revokeToken(w http.ResponseWriter, r *http.Request) error {
	var revoked storedToken
	err := s.editTokens(r.Context(), func(t *tokenRecord) error {
		i := t.index(nameOf(r))
		if i < 0 {
			return refusal{http.StatusNotFound, "No token has that name. See `wilco token list`."}
		}
		revoked = t.Tokens[i]
		t.Tokens = slices.Delete(t.Tokens, i, i+1)
		return nil
	})
	if err != nil {
		return err
	}
	if err := s.auditToken(r.Context(), "revoke "+tokenID(revoked.Name)); err != nil {
		s.deps.Log.Error("a token was revoked, but the audit trail may not show it", "token", revoked.Name, "error", err)
	}
	return writeJSON(w, Token{Name: revoked.Name, Made: revoked.Made})
}

func (s *Server) listTokens(w http.ResponseWriter, r *http.Request) error {
	stored, err := s.readTokens(r.Context())
	if err != nil {
		return err
	}
	tokens := []Token{}
	for _, t := range stored.Tokens {
		tokens = append(tokens, Token{Name: t.Name, Made: t.Made, Person: s.linked(tokenID(t.Name))})
	}
	return writeJSON(w, tokens)
}

// namedToken gives the id of the token that a request bears.
func (s *Server) namedToken(r *http.Request) (string, error) {
	tokens, err := s.readTokens(r.Context())
	if err != nil {
		return "", err
	}
	hash := []byte(secretKey("token", bearer(r)))
	for _, t := range tokens.Tokens {
		if subtle.ConstantTimeCompare(hash, []byte(t.Hash)) == 1 {
			return tokenID(t.Name), nil
		}
	}
	return "", errBadToken
}
