// Package setup is wilco init: it asks for what a first run needs, checks each
// answer with its service, and saves it at once.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/cmd/config"
)

type wizard struct {
	*dialog
	inherited []string // the environment before .env
	env       config.Env
	config    *config.Config
	chat      *platform // nil for the web chat alone
}

// Run sets Wilco up in the current folder.
func Run(ctx context.Context, in *os.File, out io.Writer) (err error) {
	w := &wizard{dialog: newDialog(in, out), inherited: os.Environ()}
	if w.env, err = config.LoadEnv(); err != nil {
		return err
	}
	if w.config, err = config.LoadOrNew(w.env); err != nil {
		return err
	}
	if err := config.Create(w.env); err != nil {
		return err
	}
	w.say("This saves tokens in " + config.DotEnv + " and the rest in " + w.env.ConfigPath + ".\nYou can stop at any point, and run it again.")
	for _, step := range []func(context.Context) error{w.askChat, w.askModel, w.askWorkspace, w.askAdmin} {
		w.say("")
		if err := step(ctx); err != nil {
			return err
		}
	}
	w.say("\nDone. Keep " + config.DotEnv + " out of version control. In this folder, run:\n\n" +
		"  wilco doctor   # checks everything\n  wilco serve    # starts Wilco, and prints a link to its web chat")
	if w.chat == nil {
		return nil
	}
	w.say("")
	if w.config.People.Empty() {
		w.say("To become the admin, type in chat the /wilco claim command that wilco serve prints.")
	}
	w.say(w.chat.firstUse + "\nTo let others in, list them under people: in " + filepath.Base(w.env.ConfigPath) + `, as in users: ["` + w.chat.name + `:*"]`)
	return nil
}

func (w *wizard) warn(problem error) {
	if problem != nil {
		w.note("Still to do: " + problem.Error())
	}
}

// saved follows an edit of the configuration file.
func (w *wizard) saved(err error) error {
	if err == nil {
		w.config, err = config.Load(w.env)
	}
	if err == nil {
		w.note("Saved in " + filepath.Base(w.env.ConfigPath) + ".")
	}
	return err
}

func (w *wizard) askModel(ctx context.Context) error {
	models, err := w.config.ModelsWith(config.Getenv)
	if err != nil {
		return err
	}
	current, _ := models.Default() // none yet is usual
	if named := w.config.EverySettings()[0].Model; named != nil {
		current = *named
	}
	offers := model.Offers()
	var names []string
	for _, offer := range offers {
		names = append(names, offer.Name)
	}
	usual := cmp.Or(current.Provider, names[0])
	if !slices.Contains(names, usual) { // one under providers:
		usual = "skip"
	}
	choice, err := w.choose(ctx, "Model provider", usual, append(names, "skip")...)
	if err != nil || choice == "skip" {
		return err
	}
	offer := offers[slices.Index(names, choice)]
	q := question{text: "Model", fallback: offer.DefaultModel}
	if q.fallback == "" {
		q.hint = "Enter skips"
	}
	if current.Provider == choice {
		q.fallback, q.hint = modelID(current), ""
	}
	if offer.DefaultModel != "" {
		if has, err := w.askKey(ctx, offer); err != nil || !has {
			return err
		}
	}
	var name string
	err = w.ask(ctx, q, func(answer string) (err error) {
		name, err = w.checkModel(ctx, offer, answer)
		return err
	})
	if err != nil || name == "" {
		return err
	}
	return w.saved(config.SetModel(w.env, name))
}

func modelID(ref model.Ref) string {
	if ref.Thinking == "" {
		return ref.ID
	}
	return ref.ID + ":" + ref.Thinking
}

func (w *wizard) askKey(ctx context.Context, offer model.Offer) (has bool, err error) {
	key, err := w.askToken(ctx, "API key", offer.KeyVariable, func(key string) error {
		models, err := w.config.ModelsWith(func(name string) string {
			if name == offer.KeyVariable {
				return key
			}
			return config.Getenv(name)
		})
		if err != nil {
			return err
		}
		// The model is the next question.
		if err := models.Probe(ctx, model.Ref{Provider: offer.Name, ID: offer.DefaultModel}); !errors.Is(err, model.ErrUnconfirmed) && !errors.Is(err, model.ErrNoSuchModel) {
			return err
		}
		return nil
	})
	if err != nil {
		return false, err
	} else if key == "" { // it may come under another name
		models, err := w.config.ModelsWith(config.Getenv)
		return err == nil && models.Check(model.Ref{Provider: offer.Name}) == nil, err
	}
	return true, w.save(map[string]string{offer.KeyVariable: key})
}

// checkModel gives the model's full name, or "" for no answer.
func (w *wizard) checkModel(ctx context.Context, offer model.Offer, id string) (string, error) {
	if err := checkKind("", id); err != nil || id == "" {
		return "", err
	}
	ref, err := model.ParseRef(id)
	if err != nil || ref.Provider != offer.Name || offer.Name == "openrouter" && ref.ID == "auto" {
		if ref, err = model.ParseRef(offer.Name + "/" + id); err != nil {
			return "", err
		}
	}
	models, err := w.config.ModelsWith(config.Getenv)
	if err != nil {
		return "", err
	}
	if err = models.Probe(ctx, ref); errors.Is(err, model.ErrUnconfirmed) {
		w.note(err.Error())
		err = nil
	}
	return offer.Name + "/" + modelID(ref), err
}

func (w *wizard) askWorkspace(ctx context.Context) error {
	q := question{text: "Repository to work on, as a git URL or a folder", hint: "Enter for none"}
	if w.config.EverySettings()[0].Workspace != "" {
		q.hint = "Enter keeps the current one"
	}
	var source string
	err := w.ask(ctx, q, func(answer string) (err error) {
		if source = ""; answer == "" {
			return nil
		} else if err := checkKind("", answer); err != nil {
			return err
		} else if source, err = config.Source(answer, "."); err != nil {
			if regexp.MustCompile(`^[\w-]+(\.[\w-]+)+/[\w./~-]+$`).MatchString(answer) {
				return fmt.Errorf("%w, such as https://%s", err, answer)
			}
			return err
		}
		_, err = workspace.Reach(ctx, source, os.Environ())
		return err
	})
	if err != nil || source == "" {
		return err
	}
	return w.saved(config.SetWorkspace(w.env, source))
}
