package wire

import "time"

// Browser is the chat command for a thread's browser.
const Browser CommandName = "browser"

// A person signs in to a site on a page that the bot serves, which works a
// worker's browser from afar. None of this is ever stored.
const (
	RemotePage     = "/browser" // followed by # and the link's code
	RemotePatience = 20 * time.Second
	RemoteEnded    = "This sign-in has ended or expired, or its browser has closed. Go back to the thread."
)

// RemoteLine names the line on which a link's browser answers.
func RemoteLine(code string) string { return "browser-link:" + code }

// Remote is one request of that page. With neither Input nor Done it asks for a view.
type Remote struct {
	Code  string        `json:"code,omitempty"`
	Key   string        `json:"key,omitempty"`  // from the answer to the first request
	Seen  string        `json:"seen,omitempty"` // the FrameID that the page shows
	Input []RemoteInput `json:"input,omitempty"`
	Done  bool          `json:"done,omitempty"`
}

// RemoteInput is one use of the mouse or keyboard.
type RemoteInput struct {
	Kind   string  `json:"kind"` // down, up, drag, wheel, text, key or all
	X      float64 `json:"x,omitempty"`
	Y      float64 `json:"y,omitempty"`
	Clicks int64   `json:"clicks,omitempty"`
	Scroll float64 `json:"scroll,omitempty"`
	Text   string  `json:"text,omitempty"` // or a key's name
	Shift  bool    `json:"shift,omitempty"`
}

// RemoteView answers a Remote.
type RemoteView struct {
	Refused string   `json:"refused,omitempty"` // for good
	Problem string   `json:"problem,omitempty"` // for now
	Key     string   `json:"key,omitempty"`
	Address string   `json:"address,omitempty"`
	Frame   []byte   `json:"frame,omitempty"` // a JPEG, unless it is the one seen
	FrameID string   `json:"frame_id,omitempty"`
	Blocked []string `json:"blocked,omitempty"`
}
