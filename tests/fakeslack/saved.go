package fakeslack

import "github.com/wilco/wilco/tests/chat"

// Saved is a message as it last stood, without its files, for a later Slack to have.
type Saved struct {
	Thread       chat.Thread
	TS           string
	Author       chat.Person
	Text, Blocks string
}

// Save gives the messages that everyone in their channel sees, oldest first.
func (s *Server) Save() []Saved {
	return read(s, func() (all []Saved) {
		for _, m := range s.messages {
			if c := m.current(); m.only == nil && !m.deleted {
				all = append(all, Saved{m.thread(), m.ts, m.author.Name, c.text, string(c.blocks)})
			}
		}
		return all
	})
}

// Load puts saved messages in the channels that every Slack starts with, and sends no events.
func (s *Server) Load(all []Saved) {
	s.change(func() {
		for _, saved := range all {
			c, _ := s.compose(args{"text": saved.Text, "blocks": saved.Blocks}, "") // it was accepted once, or is only a file
			m := &message{channel: s.channels[saved.Thread.Channel], ts: saved.TS, author: s.person(saved.Author), versions: []content{c}}
			if saved.Thread.Root != saved.TS {
				m.threadTS = saved.Thread.Root
			}
			s.messages = append(s.messages, m)
		}
	})
}
