package wire

import "time"

// Where the ids of those who are not people come from.
const (
	Webhook Platform = "webhook"
	Token   Platform = "api"
)

// Schedule is the chat command that adds, lists and removes schedules.
const Schedule CommandName = "schedule"

// TokenChanged puts the making or revoking of an API token in the audit trail.
// Nobody can type it.
const TokenChanged CommandName = "token"

// PluginChanged does the same for the installing or removing of a plugin.
const PluginChanged CommandName = "plugin"

// These put in the audit trail what became of an alert that its channel refused.
// Nobody can type them either.
const (
	AlertDelayed CommandName = "alert-delayed"
	AlertDropped CommandName = "alert-dropped"
)

// Trigger marks a request that a schedule or a webhook made, and says how its
// thread is to start.
type Trigger struct {
	Source string    `json:"source"` // such as "Schedule k3x9q2"
	Title  string    `json:"title"`  // what the thread's first message shows
	Due    time.Time `json:"due"`    // when it should have started

	Planning bool     `json:"planning,omitempty"`
	Mode     string   `json:"mode,omitempty"`    // replaces the channel's
	AtMost   string   `json:"at_most,omitempty"` // a mode that only tightens the channel's
	With     []Person `json:"with,omitempty"`    // the other requesters

	Alert *Alert `json:"alert,omitempty"`
	// Digest says that the request's Text sums up later alerts, and starts nothing.
	Digest bool `json:"digest,omitempty"`
}

// Alert is what grouping needs to know of a webhook's delivery.
type Alert struct {
	Group    string        `json:"group"` // the same for related deliveries to one webhook
	Firing   int           `json:"firing,omitempty"`
	Resolved int           `json:"resolved,omitempty"`
	Quiet    time.Duration `json:"quiet"` // after which the group gets a new thread
}
