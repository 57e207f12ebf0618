package fakediscord

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/wilco/wilco/tests/chat"
)

// Permission is a set of Discord's permission bits.
type Permission uint64

// The permissions that the bot has wherever they are not denied.
const (
	AddReactions  Permission = 1 << 6
	ViewChannel   Permission = 1 << 10
	SendMessages  Permission = 1 << 11
	EmbedLinks    Permission = 1 << 14
	AttachFiles   Permission = 1 << 15
	ReadHistory   Permission = 1 << 16
	MentionAll    Permission = 1 << 17
	CreateThreads Permission = 1 << 35
	SendInThreads Permission = 1 << 38

	granted = AddReactions | ViewChannel | SendMessages | EmbedLinks | AttachFiles | ReadHistory | MentionAll | CreateThreads | SendInThreads
)

// String is the decimal form that Discord sends.
func (p Permission) String() string { return strconv.FormatUint(uint64(p), 10) }

const (
	dmChannel     = 1
	publicThread  = 11
	privateThread = 12
	forumChannel  = 15
)

type channel struct {
	id, name string
	kind     int
	denied   Permission
	only     []*user  // if any, nobody else may view it
	parent   *channel // of a thread
	owner    *user    // of a thread, or the other side of a DM
	messages []*message

	private          bool // a thread that is only reported as such
	archived, locked bool
	archiveMinutes   int
	archiveChanged   time.Time
}

// AddChannel creates a text channel and returns its id.
func (s *Server) AddChannel(name string) string {
	defer s.write()()
	c := &channel{id: s.newID(), name: name}
	s.channels = append(s.channels, c)
	s.announce("CHANNEL_CREATE", c)
	return c.id
}

// Deny sets what the bot may not do in a channel and its threads. Zero denies nothing.
func (s *Server) Deny(channelID string, denied Permission) {
	defer s.write()()
	c := s.place(chat.Thread{Channel: channelID})
	c.denied = denied
	s.announce("CHANNEL_UPDATE", c)
}

// Restrict hides a channel from everyone but the bot, the server's owner and the given people.
func (s *Server) Restrict(channelID string, to ...chat.Person) {
	defer s.write()()
	c := s.place(chat.Thread{Channel: channelID})
	c.only = append(each(to, s.person), s.bot)
	s.announce("CHANNEL_UPDATE", c)
}

// getThreadMember counts as members the thread's owner and those who have written in it.
func (s *Server) getThreadMember(r *request, c *channel) *reply {
	u := s.user(r.PathValue("user_id"))
	if c.parent == nil {
		return wrongChannelType()
	} else if u == nil || u != c.owner && last(c.messages, func(m *message) bool { return m.author == u }) == nil {
		return unknown(10007, "Member")
	}
	return ok(object{"id": c.id, "user_id": u.id, "join_timestamp": stamp(c.archiveChanged), "flags": 0})
}

// PrivateThread has a person start a private thread in the main channel, with the bot in it.
func (s *Server) PrivateThread(who chat.Person) chat.Thread {
	defer s.write()()
	owner, parent := s.present(who, chat.Thread{Channel: MainChannel})
	c := &channel{id: s.newID(), name: "private", kind: publicThread, private: true, parent: parent, owner: owner}
	s.channels = append(s.channels, c)
	s.announce("THREAD_CREATE", c)
	return chat.Thread{Channel: MainChannel, Root: c.id}
}

// Archive archives a thread, as idleness does.
func (s *Server) Archive(thread chat.Thread) {
	defer s.write()()
	s.setArchived(s.place(thread), true)
}

// Lock locks and archives a thread, as a moderator can.
func (s *Server) Lock(thread chat.Thread) {
	defer s.write()()
	c := s.place(thread)
	c.locked = true
	s.setArchived(c, true)
}

// DeleteThread deletes a thread with its messages.
func (s *Server) DeleteThread(thread chat.Thread) {
	defer s.write()()
	c := s.place(thread)
	for _, m := range c.messages {
		m.deleted = true
	}
	s.channels = where(s.channels, func(other *channel) bool { return other != c })
	s.announce("THREAD_DELETE", c)
}

// ThreadName is the thread's name, or empty while there is no such thread.
func (s *Server) ThreadName(thread chat.Thread) string {
	defer s.read()()
	return cmp.Or(s.channel(thread.Root), &channel{}).name
}

func (s *Server) channel(id string) *channel {
	return last(s.channels, func(c *channel) bool { return c.id == id })
}

// place finds where a person writes. A person who writes under a message that
// has no thread yet opens one.
func (s *Server) place(thread chat.Thread) *channel {
	if c := s.channel(cmp.Or(thread.Root, thread.Channel)); c != nil {
		return c
	}
	root := s.byID(thread.Root)
	return s.openThread(root.id, root.channel, root.author, threadForm{Name: "thread"})
}

func (c *channel) allows(needed Permission) bool { return cmp.Or(c.parent, c).denied&needed == 0 }

func (c *channel) need(needed Permission) *reply {
	if c.allows(needed) {
		return nil
	}
	return missingPermissions()
}

func missingPermissions() *reply { return refuse(http.StatusForbidden, 50013, "Missing Permissions") }
func missingAccess() *reply      { return refuse(http.StatusForbidden, 50001, "Missing Access") }
func threadLocked() *reply       { return refuse(http.StatusForbidden, 160005, "Thread is locked") }

func wrongChannelType() *reply {
	return refuse(http.StatusBadRequest, 50024, "Cannot execute action on this channel type")
}

func (c *channel) checkSend() *reply {
	switch {
	case c.kind == forumChannel:
		return refuse(http.StatusBadRequest, 40058, "Cannot send a message in a forum channel")
	case c.kind == dmChannel && c.owner.ClosedDM:
		return refuse(http.StatusForbidden, 50007, "Cannot send messages to this user")
	case c.locked:
		return threadLocked()
	case c.kind == publicThread:
		return c.need(SendInThreads)
	}
	return c.need(SendMessages)
}

func (c *channel) checkActive() *reply {
	if c.archived {
		return refuse(http.StatusBadRequest, 50083, "Thread is archived")
	}
	return nil
}

// history is what anyone in the channel can read, oldest first.
func (c *channel) history() []*message {
	return where(c.messages, func(m *message) bool { return !m.deleted && m.to == nil })
}

func (s *Server) wireChannel(c *channel) object {
	o := object{"id": c.id, "type": c.kind, "flags": 0, "last_message_id": nil}
	history := c.history()
	if len(history) > 0 {
		o["last_message_id"] = history[len(history)-1].id
	}
	switch c.kind {
	case dmChannel:
		return with(o, object{"recipients": []object{c.owner.wire()}})
	case publicThread:
		if c.private {
			o["type"] = privateThread
		}
		return with(o, object{
			"guild_id": GuildID, "name": c.name, "parent_id": c.parent.id, "owner_id": c.owner.id,
			"message_count": len(history), "total_message_sent": len(c.messages), "member_count": 1,
			"thread_metadata": object{
				"archived": c.archived, "locked": c.locked,
				"auto_archive_duration": c.archiveMinutes, "archive_timestamp": stamp(c.archiveChanged),
			},
		})
	case forumChannel:
		o["available_tags"] = []object{nulls(object{"id": forumTag, "name": "question", "moderated": false}, "emoji_id emoji_name")}
		if s.options.ForumRequiresTag {
			o["flags"] = 1 << 4
		}
	}
	overwrites := []object{}
	if c.denied != 0 {
		overwrites = append(overwrites, object{"id": BotUserID, "type": 1, "allow": "0", "deny": c.denied.String()})
	}
	if len(c.only) > 0 {
		overwrites = append(overwrites, object{"id": GuildID, "type": 0, "allow": "0", "deny": ViewChannel.String()})
	}
	for _, u := range c.only {
		overwrites = append(overwrites, object{"id": u.id, "type": 1, "allow": ViewChannel.String(), "deny": "0"})
	}
	return with(o, object{"guild_id": GuildID, "name": c.name, "position": 0, "parent_id": nil, "permission_overwrites": overwrites})
}

const forumTag = "300"

func (s *Server) announce(name string, c *channel) {
	if c.parent != nil && !c.allows(ViewChannel) {
		return
	}
	data := s.wireChannel(c)
	if name == "THREAD_CREATE" {
		data["newly_created"] = true
	}
	s.dispatch(event{name: name, intent: intentGuilds, data: data})
}

func (s *Server) guildChannels() []object {
	return each(where(s.channels, func(c *channel) bool { return c.owner == nil }), s.wireChannel)
}

func (s *Server) activeThreads() []object {
	return each(where(s.channels, func(c *channel) bool {
		return c.kind == publicThread && !c.archived && c.allows(ViewChannel)
	}), s.wireChannel)
}

func (s *Server) listActiveThreads(*request) *reply {
	return ok(object{"threads": s.activeThreads(), "members": []object{}, "has_more": false})
}

func (s *Server) inChannel(handle func(*request, *channel) *reply) handler {
	return func(r *request) *reply {
		c := s.channel(r.PathValue("channel_id"))
		switch {
		case c == nil:
			return unknown(10003, "Channel")
		case !c.allows(ViewChannel):
			return missingAccess()
		}
		return handle(r, c)
	}
}

func (s *Server) dm(u *user) *channel {
	c := last(s.channels, func(c *channel) bool { return c.kind == dmChannel && c.owner == u })
	if c == nil {
		c = &channel{id: s.newID(), kind: dmChannel, owner: u}
		s.channels = append(s.channels, c)
	}
	return c
}

func (s *Server) createDM(r *request) *reply {
	var form struct {
		Recipient string `json:"recipient_id"`
	}
	if no := r.decode(&form); no != nil {
		return no
	}
	u := s.user(form.Recipient)
	if u == nil || u.Bot {
		return refuse(http.StatusBadRequest, 50033, "Invalid Recipient(s)")
	}
	return ok(s.wireChannel(s.dm(u)))
}

type threadForm struct {
	Name     string   `json:"name"`
	Minutes  int      `json:"auto_archive_duration"`
	Type     int      `json:"type"`
	Message  *draft   `json:"message"`
	Tags     []string `json:"applied_tags"`
	Archived *bool    `json:"archived"`
	Locked   *bool    `json:"locked"`
}

func (f *threadForm) read(r *request) *reply {
	if no := r.decode(f); no != nil {
		return no
	}
	if !slices.Contains([]int{0, 60, 1440, 4320, 10080}, f.Minutes) {
		return invalid("auto_archive_duration", "must be 60, 1440, 4320 or 10080")
	}
	return length("name", f.Name, 1, 100)
}

func (s *Server) openThread(id string, parent *channel, owner *user, form threadForm) *channel {
	c := &channel{
		id: id, name: form.Name, kind: publicThread, parent: parent, owner: owner,
		archiveMinutes: cmp.Or(form.Minutes, 4320), archiveChanged: time.Now(),
	}
	s.channels = append(s.channels, c)
	s.announce("THREAD_CREATE", c)
	return c
}

func (s *Server) setArchived(c *channel, archived bool) {
	if c.kind != publicThread {
		s.t.Fatalf("channel %s is no thread", c.id)
	}
	c.archived, c.archiveChanged = archived, time.Now()
	s.announce("THREAD_UPDATE", c)
}

func (s *Server) startThread(r *request, m *message) *reply {
	if m.channel.owner != nil {
		return wrongChannelType()
	}
	var form threadForm
	if no := cmp.Or(m.channel.need(CreateThreads), form.read(r)); no != nil {
		return no
	}
	if s.channel(m.id) != nil {
		return refuse(http.StatusBadRequest, 160004, "A thread has already been created for this message")
	}
	return created(s.wireChannel(s.openThread(m.id, m.channel, s.bot, form)))
}

// createThread makes a forum post, or a public thread with no first message.
func (s *Server) createThread(r *request, c *channel) *reply {
	var form threadForm
	no := form.read(r)
	switch {
	case no != nil:
		return no
	case c.owner != nil:
		return wrongChannelType()
	case c.kind != forumChannel && (form.Type != publicThread || !c.allows(CreateThreads)):
		return missingPermissions() // the default type is a private thread
	case c.kind != forumChannel:
		return created(s.wireChannel(s.openThread(s.newID(), c, s.bot, form)))
	case form.Message == nil:
		return invalid("message", "This field is required")
	case s.options.ForumRequiresTag && !slices.Contains(form.Tags, forumTag):
		return refuse(http.StatusBadRequest, 40067, "A tag is required to create a forum post in this channel")
	}
	m := &message{id: s.newID(), author: s.bot, channel: c}
	if no := cmp.Or(c.need(SendMessages), c.checkExtras(form.Message, r)); no != nil {
		return no
	}
	if no := s.compose(m, form.Message, r.uploads); no != nil {
		return no
	}
	m.channel = s.openThread(m.id, c, s.bot, form)
	s.publish(m)
	return created(s.wireChannel(m.channel))
}

func (s *Server) editThread(r *request, c *channel) *reply {
	if c.kind != publicThread {
		return missingPermissions()
	}
	form := threadForm{Name: c.name, Minutes: c.archiveMinutes}
	no := form.read(r)
	archived := *cmp.Or(form.Archived, &c.archived)
	changes := form.Name != c.name || form.Minutes != c.archiveMinutes || archived
	switch {
	case no != nil:
		return no
	case c.locked:
		return threadLocked()
	case c.archived && archived:
		return c.checkActive()
	case form.Locked != nil && *form.Locked, changes && c.owner != s.bot:
		return missingPermissions()
	}
	c.name, c.archiveMinutes = form.Name, form.Minutes
	s.setArchived(c, archived)
	return ok(s.wireChannel(c))
}
