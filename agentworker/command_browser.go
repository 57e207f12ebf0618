package agentworker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/auditing"
	"github.com/wilco/wilco/agentworker/browser"
	"github.com/wilco/wilco/agentworker/extension"
	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

const browserUsage = "Say /wilco browser launch, attach ADDRESS (admins), off, status, or forget to delete your saved sign-ins."

func (r *run) browserCommand(ctx context.Context, heard session.Heard) error {
	req, root := heard.Request, session.Root(r.hold.Session)
	known, err := r.catalogIn(ctx, req.Thread)
	if err != nil {
		return err
	}
	verb, address, _ := strings.Cut(strings.Join(strings.Fields(req.Command.Args), " "), " ")
	switch verb = strings.ToLower(verb); {
	case !bundledOn(known, extension.Browser) && extensionCommandCall(known, "browser", req.Command.Args) != nil && verb != "forget":
		heard.Call = extensionCommandCall(known, "browser", req.Command.Args)
		r.hear(heard)
	case verb == "forget" && address == "": // even with the browser switched off
		had, err := r.browsers().Forget(ctx, req.From.ID)
		if err != nil {
			return err
		}
		text := map[bool]string{true: "Your saved sign-ins are deleted, and the pages that used them close.", false: "You have no saved sign-ins."}[had]
		r.post(wire.Post{Thread: req.Thread, Private: wire.Private{Text: text}.Answering(req)})
	case !bundledOn(known, extension.Browser) && (verb != "off" || !r.state.Browser.On):
		r.whisper(req, "The bundled browser is switched off or replaced here. See /wilco extensions.")
	case verb == "attach", verb == "launch" && address == "":
		return r.turnBrowserOn(ctx, heard, verb == "attach", address)
	case address != "" || !slices.Contains([]string{"", "status", "off"}, verb):
		r.whisper(req, browserUsage)
	case !r.state.Browser.On:
		r.answer(req, "The browser is off in this thread. "+browserUsage)
	case verb == "off":
		if err := r.browsers().Halt(ctx, root, req.From.Name+" turned it off", true); err != nil {
			return err
		}
		r.setBrowser(session.Browser{By: req.From}, "off")
		r.answer(req, req.From.Name+" turned the browser off.")
	default:
		how := map[bool]string{true: "launched", false: "attached"}[r.state.Browser.Attach == ""]
		r.answer(req, fmt.Sprintf("The browser is on, %s by %s. %s", how, r.state.Browser.By.Name, r.browsers().Status(ctx, root)))
	}
	return nil
}

func (r *run) turnBrowserOn(ctx context.Context, heard session.Heard, attach bool, address string) error {
	req := heard.Request
	on, detail := session.Browser{On: true, By: req.From}, "launch"
	text := req.From.Name + " turned the browser on for this thread, from the next turn. What it reads and shows, everyone here can see."
	var problem error
	switch {
	case attach && heard.Role < gate.Admin:
		r.whisper(req, "Only an admin may attach to a running browser. Use /wilco browser launch.")
		return nil
	case r.state.Browser.On:
		r.whisper(req, "The browser is already on in this thread. To change it, say /wilco browser off first.")
		return nil
	case attach:
		var host string
		on.Attach, host, problem = browser.Probe(ctx, address)
		detail = "attach " + host
		text = fmt.Sprintf("%s attached the browser at %s. In turns that only they start and steer, I can act in new tabs as every account that is signed in there. "+
			"It is outside the sandbox, so the host rules hold only for the requests that its DevTools show.", req.From.Name, host)
	default:
		_, problem = r.browsers().Program()
	}
	if problem != nil {
		r.whisper(req, sentence(problem))
		return ctx.Err()
	}
	if err := r.browsers().Halt(ctx, session.Root(r.hold.Session), "it was turned off", false); err != nil {
		return err
	}
	r.setBrowser(on, detail)
	r.answer(req, text)
	return nil
}

func (r *run) setBrowser(to session.Browser, detail string) {
	r.record(session.Event{Browser: &to})
	r.audit(auditing.Policy(to.By, "browser", detail))
	r.knowsCatalog = false
}
