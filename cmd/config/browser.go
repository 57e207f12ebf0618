package config

import (
	"errors"
	"net/url"
	"strings"

	"github.com/wilco/wilco/agentworker/browser"
)

const browserKeyVariable = "WILCO_BROWSER_KEY"

type browserSection struct {
	Path      string `yaml:"path"`
	SignInURL string `yaml:"sign_in_url"`
}

func (c *Config) readBrowser() (err error) {
	section := c.file.Browser
	c.Browser = browser.Options{Path: strings.TrimSpace(section.Path), SignInURL: strings.TrimSpace(section.SignInURL), Key: Getenv(browserKeyVariable)}
	if key := c.Browser.Key; key != "" && len(key) < 32 {
		return errors.New(browserKeyVariable + " must have at least 32 characters; make one with `openssl rand -hex 32`")
	}
	if strings.Contains(c.Browser.Path, "/") {
		if c.Browser.Path, err = absolute(c.Browser.Path, c.dir); err != nil {
			return c.src.errorAt("browser.path", err)
		}
	}
	if text := strings.TrimSuffix(c.Browser.SignInURL, "/"); text != "" {
		u, err := url.Parse(text)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || !strings.EqualFold(text, u.Scheme+"://"+u.Host) {
			return c.src.errorAt("browser.sign_in_url", errors.New("give the scheme and host at which people reach Wilco, such as https://wilco.example.com, with no path"))
		}
	}
	return nil
}
