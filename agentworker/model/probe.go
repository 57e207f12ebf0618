package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/internal/spelling"
)

const probePatience = 20 * time.Second

// ErrUnconfirmed is wrapped by Probe's error when the server answers, but will
// not say for free whether the model can be used.
var ErrUnconfirmed = errors.New("only a request can tell, so try wilco ask hello")

// ErrNoSuchModel is wrapped by Probe's error when the key is accepted and the model is unknown.
var ErrNoSuchModel = errors.New("correct the model's name")

// Offer is a built-in provider, as someone who sets one up needs to know it.
type Offer struct {
	Name, KeyVariable string
	DefaultModel      string // empty for a server that people run themselves
}

// Offers lists the built-in providers.
func Offers() (offers []Offer) {
	for _, b := range builtins {
		offers = append(offers, Offer{b.name, b.keyEnvs[0], b.defaultModel})
	}
	return offers
}

// Probe asks a provider whether it takes the key and has the model. It spends no tokens.
func (m *Models) Probe(ctx context.Context, ref Ref) error {
	if err := m.Check(ref); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	p := m.providers[ref.Provider]
	c := &conversation{models: m, provider: p, prefix: Prefix{Model: ref}}
	switch {
	case p.api.name == "anthropic": // which resolves aliases that its list leaves out
		_, err := c.lookUp(ctx, "v1/models/"+url.PathEscape(ref.ID))
		return err
	case p.name == "openrouter": // whose list is public
		if _, err := c.lookUp(ctx, "key"); err != nil {
			return err
		}
	}
	list, err := c.lookUp(ctx, "models")
	if err != nil {
		return err
	}
	var ids []string
	for _, id := range list.Get("data.#.id").Array() {
		ids = append(ids, strings.TrimPrefix(id.Str, "models/")) // Gemini's prefix
	}
	return p.checkListed(ref.ID, ids)
}

func (p *provider) checkListed(id string, ids []string) error {
	if slices.Contains(ids, id) || slices.Contains(ids, id+":latest") || p.name == "llamacpp" { // which answers to any name
		return nil
	}
	missing := fmt.Sprintf("%s does not list the model %s", p.name, id)
	if len(ids) > 0 {
		nearest, _ := spelling.Nearest(id, ids)
		missing += fmt.Sprintf(" (the nearest is %.100q)", nearest)
	}
	switch {
	case p.name == "ollama":
		return fmt.Errorf("%s; %w, or run ollama pull %s", missing, ErrNoSuchModel, id)
	case p.name == "vllm" || p.name == "openai" && !p.mayBeChat:
		return fmt.Errorf("%s; %w", missing, ErrNoSuchModel)
	}
	return fmt.Errorf("%s; %w", missing, ErrUnconfirmed) // a gateway may take more names than it lists
}

func (c *conversation) lookUp(ctx context.Context, path string) (none gjson.Result, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.provider.endpoint(path), nil)
	if err != nil {
		return none, c.explainTransport(err)
	}
	c.provider.introduce(request.Header)
	response, err := c.models.client.Do(request)
	if err != nil {
		return none, c.explainTransport(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxEventBytes))
	if err != nil {
		return none, c.explainTransport(err)
	} else if response.StatusCode == http.StatusOK && gjson.ValidBytes(body) {
		return gjson.ParseBytes(body), nil
	}
	refused := httpRefusal(response, body)
	if refused.isAboutKey() {
		return none, fmt.Errorf("%s did not accept the API key (HTTP %d); copy it again, or make a new one, for %s", c.provider.name, refused.status, c.provider.keySetting)
	}
	// A key may be allowed to use models and not to list them.
	noList := refused.status == http.StatusNotFound && !strings.Contains(refused.codes, "not_found_error")
	if refused.status == http.StatusForbidden || noList || refused.isMissingEndpoint() {
		return none, fmt.Errorf("%s does not describe its models (HTTP %d); %w", c.provider.name, refused.status, ErrUnconfirmed)
	}
	if refused.status == http.StatusNotFound {
		return none, fmt.Errorf("%s has no model %s; %w", c.provider.name, c.prefix.Model.ID, ErrNoSuchModel)
	}
	return none, c.explainRefusal(refused)
}
