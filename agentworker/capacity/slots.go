package capacity

import (
	"sync"
)

// owner is who a turn counts against.
type owner struct{ person, channel string }

// slots bounds the turns that a worker runs at once. A person may hold a
// quarter of them and a channel half, so that there is always room for others.
type slots struct {
	size  int
	freed chan struct{}

	mu    sync.Mutex
	taken int
	by    map[string]int // by person, and by "in " and the channel
}

func newSlots(size int) *slots {
	return &slots{size: size, freed: make(chan struct{}, 1), by: map[string]int{}}
}

func (s *slots) fits(o owner, taken int, by func(string) int) bool {
	return taken < s.size && by(o.person) < (s.size+3)/4 && by("in "+o.channel) < (s.size+1)/2
}

func (s *slots) take(o owner) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.fits(o, s.taken, func(key string) int { return s.by[key] }) {
		return false
	}
	s.add(o, 1)
	return true
}

func (s *slots) give(o owner) {
	s.mu.Lock()
	s.add(o, -1)
	s.mu.Unlock()
	select {
	case s.freed <- struct{}{}:
	default:
	}
}

func (s *slots) add(o owner, n int) {
	s.taken += n
	for _, key := range []string{o.person, "in " + o.channel} {
		if s.by[key] += n; s.by[key] == 0 {
			delete(s.by, key)
		}
	}
}

func (s *slots) inUse() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.taken
}

// choose gives the indexes of the first owners in a line that would all fit now.
func (s *slots) choose(line []owner) (chosen []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	extra := map[string]int{}
	for i, o := range line {
		if s.fits(o, s.taken+len(chosen), func(key string) int { return s.by[key] + extra[key] }) {
			chosen = append(chosen, i)
			extra[o.person]++
			extra["in "+o.channel]++
		}
	}
	return chosen
}
