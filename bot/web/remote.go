package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
)

// remotePage is where a person signs in to a site in a worker's browser. The
// link's code follows a #, so it is in no request line and no Referer.
func remotePage(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Referrer-Policy", "no-referrer")
	http.ServeFileFS(w, r, embedded, "page/remote.html")
}

// remote relays that page to the browser, which judges its code and key. The
// body may hold keystrokes, so no error quotes it.
func (s *Server) remote(w http.ResponseWriter, r *http.Request) error {
	request, err := readJSON[wire.Remote](w, r, 64<<10)
	if err != nil {
		return refusal{http.StatusBadRequest, "That input is too long, or is not what this page sends."}
	}
	line := wire.RemoteLine(request.Code)
	request.Code = ""
	data, err := json.Marshal(request)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), wire.RemotePatience)
	defer cancel()
	answer, err := s.deps.Bus.Dial(ctx, line, data)
	if errors.Is(err, dispatcher.ErrNoAnswer) {
		return writeJSON(w, wire.RemoteView{Refused: wire.RemoteEnded})
	} else if err != nil {
		return err
	}
	return writeJSON(w, json.RawMessage(answer))
}
