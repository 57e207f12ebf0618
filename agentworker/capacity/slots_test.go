package capacity

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestNoPersonOrChannelTakesMoreThanItsShare(t *testing.T) {
	owners := rapid.Custom(func(t *rapid.T) owner {
		return owner{rapid.StringMatching("[a-f]").Draw(t, "person"), rapid.StringMatching("[a-c]").Draw(t, "channel")}
	})
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 12).Draw(t, "size")
		s := newSlots(size)
		var running []owner
		for range 4 {
			line := rapid.SliceOfN(owners, 0, 20).Draw(t, "line")
			chosen := s.choose(line)
			for i, o := range line {
				var person, channel int
				for _, other := range running {
					if other.person == o.person {
						person++
					}
					if other.channel == o.channel {
						channel++
					}
				}
				want := len(running) < size && 4*person < size && 2*channel < size
				if took := s.take(o); took != want || slices.Contains(chosen, i) != want {
					t.Fatalf("beside %v, %v: took %v and chose %v, want %v", running, o, took, chosen, want)
				} else if took {
					running = append(running, o)
				}
			}
			ended := rapid.IntRange(0, len(running)).Draw(t, "ended")
			for _, o := range running[:ended] {
				s.give(o)
			}
			running = running[ended:]
		}
	})
}
