package config

import (
	"errors"
	"strings"

	"github.com/wilco/wilco/agentworker/browser"
)

const browserKeyVariable = "WILCO_BROWSER_KEY"

type browserSection struct {
	Path string `yaml:"path"`
}

func (c *Config) readBrowser() (err error) {
	section := c.file.Browser
	c.Browser = browser.Options{Path: strings.TrimSpace(section.Path), SignInURL: c.PublicURL, Key: Getenv(browserKeyVariable)}
	if key := c.Browser.Key; key != "" && len(key) < 32 {
		return errors.New(browserKeyVariable + " must have at least 32 characters; make one with `openssl rand -hex 32`")
	}
	if strings.Contains(c.Browser.Path, "/") {
		if c.Browser.Path, err = absolute(c.Browser.Path, c.dir); err != nil {
			return c.src.errorAt("browser.path", err)
		}
	}
	return nil
}
