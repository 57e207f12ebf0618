package session

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wilco/wilco/dispatcher/wire"
)

const maxShelvedBytes = 120_000

// Ordered makes a group of new tasks, or of one that had ended.
type Ordered struct {
	Orders []Order `json:"orders,omitempty"`
	Chain  bool    `json:"chain,omitempty"` // each waits for the one before, and gets its result
	Resume int     `json:"resume,omitempty"`
	Origin Origin  `json:"origin"`
}

// Origin is who wanted a group's work.
type Origin struct {
	Request    wire.Request `json:"request"` // the starter's, without its content
	Requesters []Requester  `json:"requesters"`
	Turn       string       `json:"turn,omitempty"` // empty for a person's own command
}

// Returned brings in a task's outcome.
type Returned struct {
	Task    int     `json:"task"`
	Outcome Outcome `json:"outcome"`
}

// Wait holds a call until tasks have ended.
type Wait struct {
	Call  int       `json:"call"`
	Tasks []int     `json:"tasks"`
	Until time.Time `json:"until,omitzero"`
	// Own says that the call started the tasks, so its result is all that is
	// said of them.
	Own bool `json:"own,omitempty"`
	// Watched says that a watcher is to see the result, which a stop must not get round.
	Watched bool `json:"watched,omitempty"`
}

// Task is a child session as its parent knows it.
type Task struct {
	Order
	ID       int
	Group    *Group
	After    int // the task whose result it waits for
	Status   Status
	Round    int
	Stopping bool
	Removed  bool
	Bounds   *Bounds // as last sent

	Started, Ended time.Time
	Result         string
	Value          json.RawMessage
	OrderedAfter   int // this many Endings
	Spent          Spent
}

// Group is tasks whose end is announced together.
type Group struct {
	Origin
	Tasks []*Task
	// Watched is that of the call that started it and waited.
	Watched bool
}

// Live reports whether the task is yet to end.
func (t *Task) Live() bool { return t.Status == Waiting || t.Status == Running }

// Live reports whether any of the group's tasks is yet to end.
func (g *Group) Live() bool { return slices.ContainsFunc(g.Tasks, (*Task).Live) }

// Awaits reports whether the call is yet to be given a task's result.
func (c Call) Awaits(task *Task) bool {
	return c.Wait != nil && c.Result == nil && slices.Contains(c.Wait.Tasks, task.ID)
}

// Task gives nil for a number that no task has.
func (s *State) Task(id int) *Task {
	if id < 1 || id > len(s.Tasks) {
		return nil
	}
	return s.Tasks[id-1]
}

// FindTask takes a number, with or without a #, or else the latest task of a name.
func (s *State) FindTask(word string) *Task {
	if id, err := strconv.Atoi(strings.TrimPrefix(word, "#")); err == nil {
		return s.Task(id)
	}
	for _, task := range slices.Backward(s.Tasks) {
		if task.Name != "" && strings.EqualFold(task.Name, word) {
			return task
		}
	}
	return nil
}

func (s *State) order(o *Ordered) {
	group := &Group{Origin: o.Origin}
	if task := s.Task(o.Resume); task != nil && !task.Group.Live() {
		task.Group.Tasks = slices.DeleteFunc(task.Group.Tasks, func(t *Task) bool { return t == task })
		task.Group, group.Tasks = group, []*Task{task}
		if s.Turn == nil || !slices.ContainsFunc(s.Turn.Calls, func(c Call) bool { return c.Awaits(task) }) {
			task.Result = "" // it has been told
		}
	}
	for i, order := range o.Orders {
		task := &Task{Order: order, ID: len(s.Tasks) + 1, Group: group, Status: Waiting, OrderedAfter: len(s.Endings)}
		if o.Chain && i > 0 {
			task.After = task.ID - 1
		}
		s.Tasks, s.Live, group.Tasks = append(s.Tasks, task), append(s.Live, task), append(group.Tasks, task)
	}
}

func (s *State) send(mail *Mail, at time.Time) {
	s.Outbox = append(s.Outbox, *mail)
	switch task := s.Task(mail.Task); {
	case mail.Outcome != nil && s.Child != nil:
		s.Child.Owes, s.Child.Last = false, nil
	case mail.Post != nil && mail.Post.Workflow != nil:
		s.Child.Shown, s.Child.ShownAt = s.Moves(), at
	case mail.Stop != nil:
		task.Stopping = true
	case mail.Assign != nil:
		if !task.Live() {
			s.Live = append(s.Live, task)
		}
		if task.Status != Running {
			task.Status, task.Started, task.Removed = Running, at, false
		}
		task.Round, task.Stopping, task.Prompt = mail.Assign.Round, false, ""
		task.Group.Requesters = Union(task.Group.Requesters, mail.Assign.Heard.With)
		fallthrough
	case mail.Bounds != nil:
		task.Bounds = mail.Bounds
	}
}

// takeBack leaves a task running if the child ended before it had read all that
// it was sent, since it will then go on.
func (s *State) takeBack(r *Returned, at time.Time) {
	task, outcome := s.Task(r.Task), r.Outcome
	task.Result = strings.TrimSpace(task.Result + "\n\n" + outcome.Text)
	task.Group.Requesters = Union(task.Group.Requesters, outcome.Requesters)
	if s.Turn != nil && task.Group.Turn == s.Turn.ID { // which acts on what they made of it
		s.Turn.Requesters = Union(s.Turn.Requesters, outcome.Requesters)
	}
	s.doubt(outcome.Unknown...)
	if outcome.Spent.Tokens > task.Spent.Tokens {
		s.Spent.include(outcome.Spent, task.Spent)
		if s.Turn != nil {
			s.Turn.Spent.include(outcome.Spent, task.Spent)
		}
		task.Spent = outcome.Spent
	}
	if outcome.Round >= task.Round {
		task.Status, task.Ended, task.Value = outcome.Status, at, outcome.Value
		s.Endings = append(s.Endings, task.ID)
		s.Live = slices.DeleteFunc(s.Live, func(live *Task) bool { return live == task })
	}
}

// shelve keeps the newest, and as many before it as fit. TaskOutput has the rest.
func (s *State) shelve(news string) {
	s.Shelved = append(s.Shelved, news)
	room := maxShelvedBytes
	for i, text := range slices.Backward(s.Shelved) {
		if room -= len(text); room < 0 && i < len(s.Shelved)-1 {
			s.Shelved = s.Shelved[i+1:]
			return
		}
	}
}

// include adds what was spent between two readings.
func (s *Spent) include(now, before Spent) {
	s.Tokens += now.Tokens - before.Tokens
	s.Output += now.Output - before.Output
	s.CostUSD += now.CostUSD - before.CostUSD
	s.Unpriced = s.Unpriced || now.Unpriced
}

func (s *State) doubt(keys ...string) {
	for _, key := range keys {
		if s.Unknown == nil {
			s.Unknown = map[string]bool{}
		}
		s.Unknown[key] = true
	}
}

// Union lists each person once, in the order first met.
func Union(known, more []Requester) []Requester {
	for _, person := range more {
		if !slices.ContainsFunc(known, func(k Requester) bool { return k.ID == person.ID }) {
			known = append(slices.Clip(known), person)
		}
	}
	return known
}
