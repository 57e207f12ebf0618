package catalog

import "encoding/json"

// Contribution is what an extension's setup gave. A handler is known by its
// place in the order in which setup registered them all.
type Contribution struct {
	// Off and Problem each say why it gives nothing.
	Off     bool   `json:"off,omitempty"`
	Problem string `json:"problem,omitempty"` // with the file and the line

	Instructions []string           `json:"instructions,omitempty"`
	Tools        []ExtensionTool    `json:"tools,omitempty"`
	Commands     []ExtensionCommand `json:"commands,omitempty"`
	Hooks        []ExtensionHook    `json:"hooks,omitempty"`
	Agents       []*Agent           `json:"agents,omitempty"`
	// Skipped says what was left out, because something else has its name.
	Skipped []string `json:"skipped,omitempty"`
}

// ExtensionTool is a tool for the model.
type ExtensionTool struct {
	Handler     int             `json:"handler"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
	Deferred    bool            `json:"deferred,omitempty"`
}

// ExtensionCommand is a chat command.
type ExtensionCommand struct {
	Handler     int    `json:"handler"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Role        string `json:"role,omitempty"` // the least that may use it
}

// ExtensionHook is a handler for one point in a turn.
type ExtensionHook struct {
	Handler int      `json:"handler"`
	Point   string   `json:"point"`
	Tools   []string `json:"tools,omitempty"` // patterns; none for every tool
}

func (c Contribution) state() string {
	if c.Problem != "" {
		return "broken"
	} else if c.Off {
		return "off"
	}
	return ""
}
