package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	"github.com/wilco/wilco/internal/lazyre"
)

// Named lists the ids with a prefix, such as "slack-group:", that have rights.
func (c *Config) Named(prefix string) []string {
	ids := slices.DeleteFunc(slices.Clone(c.named), func(id string) bool { return !strings.HasPrefix(id, prefix) })
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (c *Config) readPeople() (err error) {
	section := c.file.People
	if c.People.Admins, err = c.people("people.admins", section.Admins); err != nil {
		return err
	}
	if c.People.Approvers, err = c.people("people.approvers", section.Approvers); err != nil {
		return err
	}
	if c.People.Users, err = c.people("people.users", section.Users); err != nil {
		return err
	}
	return c.readLinks(section.Links)
}

func (c *Config) people(path string, entries []string) (ids []string, err error) {
	for i, entry := range entries {
		id, err := gate.ParsePerson(entry)
		if err != nil {
			return nil, c.src.errorAt(fmt.Sprintf("%s[%d]", path, i), err)
		}
		ids = append(ids, id)
	}
	c.named = append(c.named, ids...)
	return ids, nil
}

var tokenID = lazyre.New(`^api:[a-z0-9-]+$`)

func (c *Config) readLinks(links [][]string) error {
	linked := map[string]bool{}
	for i, entries := range links {
		var ids []string
		for j, entry := range entries {
			id, err := gate.ParsePerson(entry)
			switch {
			case strings.EqualFold(strings.TrimSpace(entry), wire.Operator):
				id, err = wire.Operator, nil
			case tokenID.MatchString(strings.ToLower(strings.TrimSpace(entry))):
				id, err = strings.ToLower(strings.TrimSpace(entry)), nil
			case gate.IsGroup(id):
				err = errors.New("a link joins the ids of one person, not groups")
			}
			if err == nil && linked[id] {
				err = errors.New("this id is already linked; put all of a person's ids in one list")
			}
			if err != nil {
				return c.src.errorAt(fmt.Sprintf("people.links[%d][%d]", i, j), err)
			}
			linked[id], ids = true, append(ids, id)
		}
		if len(ids) < 2 {
			return c.src.errorAt(fmt.Sprintf("people.links[%d]", i), errors.New(`a link needs two ids or more, as in ["slack:U01", "discord:501"]`))
		}
		c.People.Links = append(c.People.Links, ids)
	}
	return nil
}
