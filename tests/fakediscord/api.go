package fakediscord

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The routes that tests most often name in Calls and Fault. Any other is
// written the same way, as in the OpenAPI file.
const (
	CreateMessage = "POST /channels/{channel_id}/messages"
	ListMessages  = "GET /channels/{channel_id}/messages"
	EditMessage   = "PATCH " + messagePath
	StartThread   = "POST " + messagePath + "/threads"
	Typing        = "POST /channels/{channel_id}/typing"
	GetMember     = "GET /guilds/{guild_id}/members/{user_id}"
	Callback      = "POST /interactions/{interaction_id}/{interaction_token}/callback"
	FollowUp      = "POST " + webhookPath
)

const (
	messagePath  = "/channels/{channel_id}/messages/{message_id}"
	webhookPath  = "/webhooks/{webhook_id}/{webhook_token}"
	requestBytes = 25 << 20
)

// Call is one REST request from the bot.
type Call struct {
	Route    string
	Path     string // with the query, without /api/vN
	Body     string // the JSON body or payload_json
	At       time.Time
	Status   int
	Code     int // Discord's error code
	Detail   string
	Injected bool // a Fault struck it
}

type request struct {
	*http.Request
	route   string
	body    []byte
	uploads []upload
}

type reply struct {
	status int
	body   any
	code   int
	detail string
}

// A handler runs under the lock. Its helpers return a nil *reply to go on.
type handler func(*request) *reply

func ok(body any) *reply      { return &reply{status: http.StatusOK, body: body} }
func created(body any) *reply { return &reply{status: http.StatusCreated, body: body} }
func noContent() *reply       { return &reply{status: http.StatusNoContent} }

func refuse(status, code int, words string) *reply {
	return &reply{status: status, code: code, detail: words, body: object{"code": code, "message": words}}
}

func unknown(code int, what string) *reply { return refuse(http.StatusNotFound, code, "Unknown "+what) }

func invalid(field, format string, args ...any) *reply {
	words := fmt.Sprintf(format, args...)
	return &reply{status: http.StatusBadRequest, code: 50035, detail: field + ": " + words, body: object{
		"code": 50035, "message": "Invalid Form Body",
		"errors": object{field: object{"_errors": []object{{"code": 50035, "message": words}}}},
	}}
}

func (r *request) decode(into any) *reply {
	if !json.Valid(r.body) {
		return refuse(http.StatusBadRequest, 50109, "The request body contains invalid JSON.")
	}
	if err := json.Unmarshal(r.body, into); err != nil {
		return invalid("body", "%v", err)
	}
	return nil
}

// byInteraction reports a route that an interaction's token authorises.
func (r *request) byInteraction() bool { return strings.Contains(r.route, "_token}") }

func (s *Server) routes() map[string]handler {
	routes := map[string]handler{
		"GET /gateway":                 func(*request) *reply { return ok(object{"url": s.socketURL(gatewayPath)}) },
		"GET /gateway/bot":             s.getGatewayBot,
		"GET /users/@me":               func(*request) *reply { return ok(s.self()) },
		"GET /users/{user_id}":         s.getUser,
		"GET /users/@me/guilds":        listGuilds,
		"POST /users/@me/channels":     s.createDM,
		"GET /applications/@me":        s.getApplication,
		"GET /oauth2/applications/@me": s.getApplication,

		"GET /guilds/{guild_id}":                func(*request) *reply { return ok(s.guild()) },
		"GET /guilds/{guild_id}/roles":          func(*request) *reply { return ok(each(s.roles, (*role).wire)) },
		"GET /guilds/{guild_id}/channels":       func(*request) *reply { return ok(s.guildChannels()) },
		"GET /guilds/{guild_id}/threads/active": s.listActiveThreads,
		GetMember:                               s.getMember,

		"GET /channels/{channel_id}":                          s.inChannel(func(_ *request, c *channel) *reply { return ok(s.wireChannel(c)) }),
		"GET /channels/{channel_id}/thread-members/{user_id}": s.inChannel(s.getThreadMember),

		"PATCH /channels/{channel_id}":        s.inChannel(s.editThread),
		"POST /channels/{channel_id}/threads": s.inChannel(s.createThread),
		Typing:                                s.inChannel(func(_ *request, c *channel) *reply { return cmp.Or(c.checkSend(), noContent()) }),
		CreateMessage:                         s.inChannel(s.createMessage),
		ListMessages:                          s.inChannel(s.listMessages),
		StartThread:                           s.onMessage(s.startThread),
		EditMessage:                           s.onMessage(s.editMessage),
		"GET " + messagePath:                  s.onMessage(s.getMessage),
		"DELETE " + messagePath:               s.onMessage(s.deleteMessage),

		"PUT " + messagePath + "/reactions/{emoji_name}/@me":    s.onMessage(s.react),
		"DELETE " + messagePath + "/reactions/{emoji_name}/@me": s.onMessage(s.react),

		Callback: s.callback,
		FollowUp: s.withToken(s.followUp),
	}
	for _, method := range []string{"GET ", "PATCH ", "DELETE "} {
		routes[method+webhookPath+"/messages/@original"] = s.withToken(s.webhookMessage)
		routes[method+webhookPath+"/messages/{message_id}"] = s.withToken(s.webhookMessage)
	}
	for _, method := range []string{"GET ", "PUT ", "POST "} {
		routes[method+"/applications/{application_id}/commands"] = s.register
		routes[method+"/applications/{application_id}/guilds/{guild_id}/commands"] = s.register
	}
	return routes
}

func (s *Server) mountAPI(mux *http.ServeMux) {
	api := http.NewServeMux()
	for route, handle := range s.routes() {
		api.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			s.serveCall(w, &request{Request: r, route: route}, handle)
		})
	}
	missing := func(w http.ResponseWriter, r *http.Request) {
		defer s.write()()
		s.violate("no route for %s %s", r.Method, r.URL.Path)
		http.Error(w, `{"message":"404: Not Found","code":0}`, http.StatusNotFound)
	}
	api.HandleFunc("/", missing)
	mux.HandleFunc("/", missing)
	for _, prefix := range []string{"/api/v9", "/api/v10"} {
		mux.Handle(prefix+"/", http.StripPrefix(prefix, api))
	}
}

func (s *Server) serveCall(w http.ResponseWriter, r *request, handle handler) {
	answer := r.readBody()
	fault := s.faults.Strike(func(f Fault) bool { return f.covers(r) })
	fault.Before()
	answer, body := s.run(r, handle, w.Header(), fault, answer)
	if fault.After(); fault.Does(ServerError) || fault.Does(AppliedThen502) {
		http.Error(w, "upstream connect error", http.StatusBadGateway)
		return
	}
	if body != nil {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(body) // the caller may have gone
}

// run takes the lock, answers a call unless it is refused already, and records it.
func (s *Server) run(r *request, handle handler, header http.Header, fault *Injected, refused *reply) (answer *reply, body []byte) {
	defer s.write()()
	if answer = cmp.Or(injectedRefusal(fault, header), s.authorise(r), refused); answer == nil {
		answer = s.limit(r, header)
	}
	if answer == nil {
		answer = handle(r)
	}
	if answer.body != nil {
		body = encode(answer.body)
	}
	s.calls = append(s.calls, Call{
		Route: r.route, Path: r.URL.RequestURI(), Body: string(r.body), At: time.Now(),
		Status: answer.status, Code: answer.code, Detail: answer.detail, Injected: fault != nil,
	})
	s.unchecked = append(s.unchecked, exchange{r.route, r.body, answer.status, body})
	return answer, body
}

func (s *Server) authorise(r *request) *reply {
	open := r.byInteraction() || r.route == "GET /gateway"
	if !open && (s.options.TokenRevoked || r.Header.Get("Authorization") != "Bot "+BotToken) {
		return refuse(http.StatusUnauthorized, 0, "401: Unauthorized")
	}
	if id := r.PathValue("guild_id"); id != "" && id != GuildID {
		return unknown(10004, "Guild")
	}
	return nil
}

func (r *request) readBody() *reply {
	var err error
	r.body, err = io.ReadAll(io.LimitReader(r.Body, requestBytes+1))
	kind := r.Header.Get("Content-Type")
	switch {
	case err != nil:
		return invalid("body", "%v", err)
	case len(r.body) > requestBytes:
		r.body = nil
		return tooLarge()
	case strings.HasPrefix(kind, "multipart/form-data"):
		return r.readParts(kind)
	case len(r.body) > 0 && !strings.HasPrefix(kind, "application/json"):
		return invalid("body", "Content-Type %q is neither JSON nor multipart", kind)
	}
	return nil
}

func encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only the stand-in's own values come here
	}
	return data
}

// Calls lists the calls to the named routes so far, or to all routes.
func (s *Server) Calls(routes ...string) []Call {
	defer s.read()()
	return where(s.calls, func(c Call) bool { return len(routes) == 0 || slices.Contains(routes, c.Route) })
}

// Refusals lists the calls that Discord's own rules turned down.
func (s *Server) Refusals() []Call {
	return where(s.Calls(), func(c Call) bool { return c.Status >= http.StatusBadRequest && !c.Injected })
}
