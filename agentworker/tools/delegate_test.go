package tools

import (
	"reflect"
	"testing"
)

func TestACallHasOneCanonicalSpellingThatMeansTheSame(t *testing.T) {
	for _, c := range []struct{ tool, written, want string }{
		{"Agent", `{"agent":" a ","task":"p","isolation":"Worktree","context":"isolated"}`, `{"isolation":"worktree","prompt":"p","subagent_type":"a"}`},
		{"Agent", `{"tasks":[{"agent":"fork","task":"p"}],"run_in_background":true}`, `{"context":"fork","prompt":"p","run_in_background":true,"subagent_type":"general-purpose"}`},
		{"Agent", `{"agent":"a","max_turns":3,"chain":[{"task":"p"},{"agent":"b","task":"p"}]}`,
			`{"chain":[{"max_turns":3,"prompt":"p","subagent_type":"a"},{"max_turns":3,"prompt":"p","subagent_type":"b"}],"max_turns":3}`},
		{"ask_master", `{"message":"q","context":"c"}`, `{"question":"q\n\nc"}`},
	} {
		written, err := Parse(c.tool, []byte(c.written))
		if err != nil {
			t.Fatal(err)
		}
		got := written.(Respelled).Canonical()
		if again, err := Parse(c.tool, got); string(got) != c.want || err != nil || !reflect.DeepEqual(again, written) {
			t.Errorf("%s became %s, which reads as %+v (%v)", c.written, got, again, err)
		}
	}
}
