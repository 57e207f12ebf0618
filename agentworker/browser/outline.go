package browser

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp"

	"github.com/wilco/wilco/internal/clip"
)

const (
	maxDepth    = 500
	maxIndent   = 12
	maxNameSize = 200
)

// axNode is the part of an accessibility node that an outline needs.
type axNode struct {
	ID         string            `json:"nodeId"`
	Ignored    bool              `json:"ignored"`
	Role       axValue           `json:"role"`
	Name       axValue           `json:"name"`
	Value      axValue           `json:"value"`
	Properties []axProperty      `json:"properties"`
	Children   []string          `json:"childIds"`
	Element    cdp.BackendNodeID `json:"backendDOMNodeId"`
}

type axProperty struct {
	Name  string  `json:"name"`
	Value axValue `json:"value"`
}

// axValue is a string, number or boolean, as text.
type axValue string

func (v *axValue) UnmarshalJSON(data []byte) error {
	var holder struct{ Value json.RawMessage }
	err := json.Unmarshal(data, &holder)
	if json.Unmarshal(holder.Value, (*string)(v)) != nil {
		*v = axValue(holder.Value)
	}
	return err
}

func (n *axNode) property(name string) string {
	if i := slices.IndexFunc(n.Properties, func(p axProperty) bool { return p.Name == name }); i >= 0 {
		return string(n.Properties[i].Value)
	}
	return ""
}

func (n *axNode) label() string {
	if name := clip.Line(string(n.Name), maxNameSize); name != "" {
		return fmt.Sprintf("%s %q", n.Role, name)
	}
	return string(n.Role)
}

func among[T ~string](word T, list string) bool {
	return word != "" && strings.Contains(" "+list+" ", " "+string(word)+" ")
}

func (n *axNode) isField() bool {
	return among(n.Role, "textbox searchbox spinbutton combobox Date DateTime InputTime")
}

func (n *axNode) isControl() bool {
	return n.Element != 0 && n.Role != "RootWebArea" && (n.isField() || n.property("focusable") == "true" ||
		among(n.Role, "button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option treeitem slider"))
}

// An outliner writes one document's tree as indented lines.
type outliner struct {
	out    *strings.Builder
	nodes  map[string]*axNode
	ref    func(*axNode) string
	secret func(*axNode) bool
	frame  func(owner *axNode, indent int)
}

func (o *outliner) outline(nodes []*axNode, indent int) {
	o.nodes = make(map[string]*axNode, len(nodes))
	for _, n := range nodes {
		if n != nil {
			o.nodes[n.ID] = n
		}
	}
	if len(nodes) > 0 && nodes[0] != nil {
		o.write(nodes[0].ID, "", indent, 0)
	}
}

func (o *outliner) line(indent int, text string) {
	o.out.WriteString(strings.Repeat(" ", min(indent, maxIndent)) + text + "\n")
}

// write leaves out text that said, the name of what holds it, already gives.
func (o *outliner) write(id, said string, indent, depth int) {
	n := o.nodes[id]
	if delete(o.nodes, id); n == nil || depth > maxDepth {
		return
	}
	name := strings.Join(strings.Fields(string(n.Name)), " ")
	switch {
	case n.Ignored:
	case among(n.Role, "InlineTextBox LineBreak ListMarker"):
		return
	case n.Role == "StaticText":
		if name != "" && !strings.Contains(said, name) {
			o.line(indent, fmt.Sprintf("%q", name))
		}
		return
	case n.Role == "MenuListPopup":
		o.line(indent, "options: "+clip.Line(o.options(n), 1000))
		return
	case n.isControl() || !among(n.Role, "RootWebArea generic none paragraph LabelText strong emphasis rowgroup") && (name != "" || len(n.Children) > 0 || n.Role == "Iframe"):
		text, hidden := o.describe(n)
		o.line(indent, text)
		if said, indent = clip.Line(name, maxNameSize), indent+1; n.Role == "Iframe" {
			o.frame(n, indent)
		}
		if hidden || n.isField() && n.property("editable") != "" {
			return // its text is its value
		}
	}
	for _, child := range n.Children {
		o.write(child, said, indent, depth+1)
	}
}

func (o *outliner) describe(n *axNode) (text string, hidden bool) {
	text = n.label()
	if n.isControl() {
		text += " [" + o.ref(n) + "]"
	}
	if hidden = n.Value != "" && n.isField() && o.secret(n); hidden {
		text += " value hidden"
	} else if n.Value != "" {
		text += fmt.Sprintf(" value=%q", clip.Line(string(n.Value), 2000))
	}
	for _, state := range []string{"checked", "pressed", "selected", "expanded", "disabled", "required"} {
		if n.property(state) == "true" {
			text += " " + state
		}
	}
	if address := n.property("url"); n.Role == "link" && address != "" {
		text += " " + clip.Line(address, 150)
	}
	return text, hidden
}

func (o *outliner) options(list *axNode) string {
	var names []string
	for pending := list.Children; len(pending) > 0; pending = pending[1:] {
		n := o.nodes[pending[0]]
		if delete(o.nodes, pending[0]); n != nil && n.Role == "option" {
			names = append(names, fmt.Sprintf("%q", n.Name))
		} else if n != nil {
			pending = append(slices.Clip(pending), n.Children...)
		}
	}
	return strings.Join(names, ", ")
}
