package session

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/catalog"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
)

// Root is the thread's own session, in the tree that a session belongs to.
func Root(id string) string {
	root, _, _ := strings.Cut(id, "/")
	return root
}

// Depth is 0 for a thread's own session, 1 for its children, and so on.
func Depth(id string) int { return strings.Count(id, "/") }

// ChildID names the session that does a parent's task.
func ChildID(parent string, task int) string { return parent + "/" + strconv.Itoa(task) }

// ParentOf reverses ChildID. The task is 0 for a thread's own session.
func ParentOf(id string) (parent string, task int) {
	i := strings.LastIndexByte(id, '/')
	if i < 0 {
		return "", 0
	}
	task, _ = strconv.Atoi(id[i+1:])
	return id[:i], task
}

// Mail goes from one session of a tree to another. It is in the sender's log
// before it is in the receiver's inbox, which drops a repeat by its ID.
type Mail struct {
	ID   string `json:"id"`
	To   string `json:"to"`
	Task int    `json:"task,omitempty"` // the child's number, whichever way the mail goes

	// From a parent. Bounds may come alone, or with Assign.
	Bounds *Bounds      `json:"bounds,omitempty"`
	Assign *Assignment  `json:"assign,omitempty"`
	Stop   *wire.Person `json:"stop,omitempty"`

	// From a child.
	Report  *string  `json:"report,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`

	// From any descendant to the root.
	Post    *wire.Post   `json:"post,omitempty"`
	Granted *Granted     `json:"granted,omitempty"`  // or to the workflow that it works for
	StopRun *wire.Person `json:"stop_run,omitempty"` // the one that is the root's Task
}

// Bounds are a parent's rights, which its children never exceed.
type Bounds struct {
	Mode    gate.Mode        `json:"mode,omitempty"`
	AtMost  gate.Mode        `json:"at_most"`
	Grants  []Grant          `json:"grants,omitempty"`
	Agents  []*catalog.Agent `json:"agents,omitempty"` // of the ancestors that have one, without prompts
	Unknown []string         `json:"unknown,omitempty"`
	Wary    bool             `json:"wary,omitempty"`
	// Guards and Values are the parent's Extensions'.
	Guards []string          `json:"guards,omitempty"`
	Values map[string]Values `json:"values,omitempty"`

	Browser   Browser `json:"browser,omitzero"`
	Triggered bool    `json:"triggered,omitempty"`
	Spoken    int     `json:"spoken,omitempty"`
}

// Order is what a child is made for. It has an Agent, a Command or a Workflow.
type Order struct {
	Title  string `json:"title"`
	Name   string `json:"name,omitempty"`
	Prompt string `json:"prompt,omitempty"`
	Typed  bool   `json:"typed,omitempty"` // by a person, not written by the parent

	Agent   *catalog.Agent `json:"agent,omitempty"`
	Model   *model.Ref     `json:"model,omitempty"`
	Context Context        `json:"context,omitempty"`
	// ContextAt is how much of the parent's log the Context is drawn from.
	ContextAt int64    `json:"context_at,omitempty"`
	Command   *Command `json:"command,omitempty"`

	Workflow *Workflow `json:"workflow,omitempty"`
	Step     *Step     `json:"step,omitempty"`
	// Run is the session of the workflow that the child works for, however deep.
	Run string `json:"run,omitempty"`

	// Skills are those that the parent had loaded, and InForce those whose rules held.
	Skills  []string `json:"skills,omitempty"`
	InForce []Loaded `json:"in_force,omitempty"`

	Isolation Isolation `json:"isolation,omitempty"`
	Workspace string    `json:"workspace"` // the id of the parent's
	Private   bool      `json:"private,omitempty"`

	Timeout    time.Duration `json:"timeout,omitempty"`
	MaxTurns   int           `json:"max_turns,omitempty"`
	MaxContext int64         `json:"max_context,omitempty"`
}

// Context is how much of its parent's conversation a child starts with.
type Context string

// The contexts. The empty one is none.
const (
	Selected Context = "selected" // what people and the parent said, lately
	Fork     Context = "fork"     // all of it, tool calls included
)

// Isolation is how a child gets a workspace of its own.
type Isolation string

// The isolations. With the empty one, a child shares its parent's workspace.
const (
	Worktree Isolation = "worktree" // a copy of the parent's files
	Remote   Isolation = "remote"   // a new checkout, on any worker
)

// Command is a Bash call that has passed the parent's gate. The child gates it
// again, and asks if it is no longer what was approved.
type Command struct {
	model.Call
	Approved string `json:"approved,omitempty"`
	Cleared  string `json:"cleared,omitempty"`
	AuditID  string `json:"audit_id"` // of the parent's call, so that both make one record
}

// Assignment starts, steers or resumes a child.
type Assignment struct {
	Round int    `json:"round"`
	Order *Order `json:"order,omitempty"` // in round 1
	Heard Heard  `json:"heard"`
	// ThreadTurn is the thread's turn that undo takes the child's changes back with.
	ThreadTurn string `json:"thread_turn,omitempty"`
	// Before is the result of the step before it in a chain.
	Before string `json:"before,omitempty"`
}

// Outcome is a child's word that it has nothing more to do.
type Outcome struct {
	Round      int             `json:"round"` // the last assignment that it covers
	Status     Status          `json:"status"`
	Text       string          `json:"text"`
	Value      json.RawMessage `json:"value,omitempty"` // a structured answer
	Spent      Spent           `json:"spent"`           // by the child and its descendants, ever
	Requesters []Requester     `json:"requesters,omitempty"`
	Unknown    []string        `json:"unknown,omitempty"`
}

// Status is how far a task has come.
type Status string

// The statuses. Only the first two are live.
const (
	Waiting   Status = "queued"
	Running   Status = "running"
	Done      Status = "done"
	Partial   Status = "partial" // a workflow returned, but some of its agents failed
	Asking    Status = "asking"
	Failed    Status = "failed"
	Stopped   Status = "stopped"
	Lost      Status = "lost"
	Cancelled Status = "cancelled" // the step before it in a chain did not finish
)
