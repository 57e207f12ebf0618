package hooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"

	"github.com/wilco/wilco/agentworker/binding"
	"github.com/wilco/wilco/internal/netguard"
)

// post follows no redirect, since the body is as private as the headers.
func post(ctx context.Context, h *Handler, grant *binding.Grant, body []byte, via http.RoundTripper) (end ending, err error) {
	ctx, cancel := context.WithTimeout(ctx, h.timeout())
	defer cancel()
	request, err := h.request(ctx, grant, body)
	if err != nil {
		return end, err
	}
	response, err := via.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode/100 != 2 {
			return end, fmt.Errorf("it answered with status %d", response.StatusCode)
		}
		end.stdout, err = readAnswer(response.Body)
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = h.timedOut()
	case errors.Is(err, netguard.ErrPrivate): // without the address that the name has inside
		err = fmt.Errorf("its host is %w", netguard.ErrPrivate)
	}
	return end, err
}

func (h *Handler) request(ctx context.Context, grant *binding.Grant, body []byte) (*http.Request, error) {
	address, err := url.Parse(h.URL)
	if err != nil || !netguard.IsWeb(address) {
		return nil, errors.New("its url does not start with http:// or https:// and a host")
	}
	if !grant.Reaches(netguard.Normalize(address.Hostname()), netguard.Port(address)) {
		return nil, fmt.Errorf("it may not reach %s, which an admin can add to bindings.%s.hosts in wilco.yaml", address.Host, grant.Key)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if password, _ := address.User.Password(); address.User != nil {
		request.SetBasicAuth(address.User.Username(), password)
	}
	var unset []string
	for name, value := range h.Headers {
		request.Header.Set(name, os.Expand(value, func(variable string) string {
			if !slices.Contains(h.AllowedEnv, variable) {
				return ""
			}
			text, missing := grant.Expand("${" + variable + "}")
			unset = append(unset, missing...)
			return text
		}))
	}
	if slices.Sort(unset); len(unset) > 0 {
		return nil, unbound(slices.Compact(unset), grant)
	}
	return request, nil
}
