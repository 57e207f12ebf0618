package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/wilco/wilco/cmd/config"
)

// lookalikes are what people paste in place of each other. Knowing them keeps
// one service's secret from being sent to another.
var lookalikes = []struct {
	shape, name string
	fits        []string // the variables that it may be meant for
}{
	{`^xoxb-`, "Slack's bot token", []string{"SLACK_BOT_TOKEN"}},
	{`^xapp-`, "Slack's app-level token", []string{"SLACK_APP_TOKEN"}},
	{`^xox[a-z][-.]`, "a Slack user or configuration token", nil},
	{`^sk-ant-`, "an Anthropic key", []string{"ANTHROPIC_API_KEY"}},
	{`^sk-or-`, "an OpenRouter key", []string{"OPENROUTER_API_KEY"}},
	{`^sk-(proj|svcacct)-`, "an OpenAI key", []string{"OPENAI_API_KEY"}},
	{`^(gh[pousr]|github_pat)_`, "a GitHub token", nil},
	{`^AIza`, "a Google key", []string{"GEMINI_API_KEY"}},
	{`^[\w-]{23,28}\.[\w-]{6}\.[\w-]{27,}$`, "a Discord bot token", []string{"DISCORD_BOT_TOKEN"}},
}

// checkKind never quotes the value. With no variable, it refuses every kind of token.
func checkKind(variable, value string) error {
	for _, kind := range lookalikes {
		if regexp.MustCompile(kind.shape).MatchString(value) {
			if slices.Contains(kind.fits, variable) {
				return nil
			}
			return fmt.Errorf("that is %s, which does not go here", kind.name)
		}
	}
	return nil
}

// bareToken takes a token out of a line of a .env file, whose variable it also gives, or out of a header's value.
func bareToken(pasted string) (variable, token string) {
	parts := regexp.MustCompile(`^(?:(?:export +)?([A-Z]+_[A-Z_]+) *= *["']?)?(?:(?:Bot|Bearer) +)?(.*)$`).FindStringSubmatch(pasted)
	if parts == nil { // it has several lines
		return "", pasted
	}
	return parts[1], unwrap(parts[2])
}

// askToken gives "" if there is none and the person skips it.
func (w *wizard) askToken(ctx context.Context, text, variable string, check func(token string) error) (token string, err error) {
	q := question{text: text, fallback: config.Getenv(variable), hint: "Enter skips", secret: true}
	if q.fallback != "" {
		q.hint = "Enter keeps " + variable
	}
	err = w.ask(ctx, q, func(answer string) error {
		var name string
		if name, token = bareToken(answer); answer == "" {
			return nil
		} else if name != "" && name != variable || token == "" {
			return errors.New("that is not a value for " + variable + "; paste only the token")
		} else if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return errors.New("that holds a space or a character that no token has; copy it again")
		} else if err := checkKind(variable, token); err != nil {
			return err
		}
		return check(token)
	})
	return token, err
}

// save leaves out what the environment already gives: its owner may not want it in a file.
func (w *wizard) save(values map[string]string) error {
	for name, value := range values {
		if slices.Contains(w.inherited, name+"="+value) {
			w.note(name + " stays in your environment, so set it wherever Wilco runs.")
			delete(values, name)
		} else if slices.ContainsFunc(w.inherited, func(entry string) bool { return strings.HasPrefix(entry, name+"=") && entry != name+"=" }) {
			w.note("Your environment has another " + name + ", which wins over .env. Unset it.")
		}
	}
	if len(values) == 0 {
		return nil
	}
	if err := config.SetVariables(values); err != nil {
		return err
	}
	for name, value := range values {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	w.note("Saved in " + config.DotEnv + ".")
	return nil
}
