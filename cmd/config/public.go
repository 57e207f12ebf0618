package config

import (
	"errors"
	"net/url"
	"strings"
)

func (c *Config) readPublicURL() error {
	text := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(c.file.PublicURL), "/"))
	if u, err := url.Parse(text); text != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || text != u.Scheme+"://"+u.Host) {
		return c.src.errorAt("public_url", errors.New("give the scheme and host at which people reach Wilco, such as https://wilco.example.com, with no path"))
	}
	c.PublicURL = text
	return nil
}
