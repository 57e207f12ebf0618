package subagent

import (
	"errors"
	"fmt"

	"github.com/wilco/wilco/agentworker/session"
	"github.com/wilco/wilco/dispatcher/wire"
)

// Sees is false of another person's private run.
func Sees(person wire.Person, task *session.Task) bool {
	return !task.Private || task.Group.Request.From.ID == person.ID
}

// Choose gives the runs that a command names, or those that it means by default.
func (c Command) Choose(s *session.State, by wire.Person) (tasks []*session.Task, err error) {
	for _, word := range c.Runs {
		task := s.FindTask(word)
		if task == nil || !Sees(by, task) {
			return nil, fmt.Errorf("this thread has no run %.40q; see them with /wilco sub runs", word)
		}
		tasks = append(tasks, task)
	}
	if len(tasks) > 0 {
		return tasks, nil
	}
	stops := c.Verb == Abort || c.Verb == Dismiss
	for _, task := range s.Tasks {
		switch {
		case !Sees(by, task), task.Removed && c.Verb != History:
		case stops && !task.Live(), c.Verb == Clear && !c.All && task.Live():
		default:
			tasks = append(tasks, task)
		}
	}
	switch {
	case c.Verb == Runs || c.Verb == History:
	case len(tasks) == 0:
		err = errors.New("this thread has no run that this applies to; see them with /wilco sub runs")
	case !c.All && c.Verb != Clear:
		tasks = tasks[len(tasks)-1:]
	}
	return tasks, err
}
