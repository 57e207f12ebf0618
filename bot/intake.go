package bot

import (
	"context"
	"errors"
	"strings"

	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/wire"
)

// Submitter stores a request for good before it returns, as *dispatcher.Bus does.
// An adapter acknowledges an event only once Submit has returned nil.
type Submitter interface {
	Submit(ctx context.Context, request wire.Request) error
}

// Parsed finds the command in a request's Text, if any. slash says that the text
// came after the slash command; such a request is left alone a second time.
func Parsed(request wire.Request, slash bool) wire.Request {
	// A bare mention asks for help. A file or a forward with no words, or an empty aside, does not.
	wordless := request.Text == "" && (len(request.Files)+len(request.Cited) > 0 || request.Ambient)
	if request.Press == nil && request.Command == nil && !request.Slash && !wordless {
		var message string
		if request.Command, message = ParseCommand(request.Text, slash); request.Command == nil {
			request.Text, request.Slash = message, slash || message != strings.TrimSpace(request.Text)
			request.Meant = misspelt(message)
		}
	}
	return request
}

// Unsent tells a person what to do about an error from Submit.
func Unsent(err error) string {
	if errors.Is(err, dispatcher.ErrTooLarge) {
		return "Wilco did not take that: " + dispatcher.ErrTooLarge.Error() + "."
	}
	return "Wilco could not confirm that it has that. If nothing happens, please try again in a moment."
}
