package dap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/internal/clip"
)

const (
	page           = 50 // frames, threads or variables
	maxValue       = 300
	maxEvaluated   = 5000
	maxSourceBytes = 2 << 20
)

type frame struct {
	ID, Line int
	Name     string
	Source   struct{ Path string }
}

type variable struct {
	Name, Value, Type  string
	VariablesReference int
}

type threadList struct {
	Threads []struct {
		ID   int
		Name string
	}
}

// thread gives the one that was asked for, or else the one that stopped, or else any.
func (s *session) thread(ctx context.Context, asked int) (int, error) {
	if stopped := s.now().stopped; asked > 0 || stopped != nil && stopped.ThreadID > 0 {
		return cmp.Or(asked, cmp.Or(stopped, &stop{}).ThreadID), nil
	}
	var list threadList
	if err := s.call(ctx, "threads", &list, object{}); err != nil || len(list.Threads) == 0 {
		return 0, cmp.Or(err, errors.New("the program has no threads"))
	}
	return list.Threads[0].ID, nil
}

func (s *session) frames(ctx context.Context, thread, from, count int) ([]frame, error) {
	thread, err := s.thread(ctx, thread)
	if err != nil {
		return nil, err
	}
	var result struct{ StackFrames []frame }
	if err := s.call(ctx, "stackTrace", &result, object{"threadId": thread, "levels": from + count}); err != nil {
		return nil, err
	} else if len(result.StackFrames) <= from {
		return nil, fmt.Errorf("the stack has %d frames, which count from 0", len(result.StackFrames))
	}
	return result.StackFrames[from:min(len(result.StackFrames), from+count)], nil
}

func (s *session) place(f frame) string {
	return fmt.Sprintf("%s at %s:%d", clip.Chars(f.Name, maxValue), strings.TrimPrefix(f.Source.Path, s.dir+"/"), f.Line)
}

// where says why and where the program stands still.
func (s *session) where(ctx context.Context, env *tools.Env) string {
	stopped := cmp.Or(s.now().stopped, &stop{})
	text := "Stopped (" + clip.Line(stopped.Reason+" "+stopped.Description+" "+stopped.Text, maxEvaluated) + ")"
	top, err := s.frames(ctx, 0, 0, 1)
	if err != nil {
		return text + ". See threads for where.\n"
	}
	text += " in " + s.place(top[0]) + "\n"
	if rel, err := env.Inside(top[0].Source.Path); err == nil {
		source, _ := env.Content(rel, maxSourceBytes) // no file, no line
		if lines := strings.Split(string(source), "\n"); top[0].Line >= 1 && top[0].Line <= len(lines) {
			text += fmt.Sprintf("%d\t%s\n", top[0].Line, clip.Chars(env.Redact.String(strings.TrimSpace(lines[top[0].Line-1])), maxValue))
		}
	}
	return text
}

func (s *session) stack(ctx context.Context, in input) (string, error) {
	frames, err := s.frames(ctx, in.Thread, in.Start, page+1)
	var lines []string
	for i, f := range frames {
		lines = append(lines, fmt.Sprintf("#%d %s", in.Start+i, s.place(f)))
	}
	return paged(lines, in.Start), err
}

func (s *session) threads(ctx context.Context, in input) (string, error) {
	var list threadList
	err := s.call(ctx, "threads", &list, object{})
	var lines []string
	for _, t := range list.Threads[min(in.Start, len(list.Threads)):] {
		lines = append(lines, fmt.Sprintf("%d: %s", t.ID, clip.Chars(t.Name, maxValue)))
	}
	return paged(lines, in.Start), err
}

// variables lists what is in a reference, or else in each scope of a frame.
func (s *session) variables(ctx context.Context, env *tools.Env, in input) (string, error) {
	if in.Reference > 0 {
		return s.expand(ctx, env, in.Reference, in.Start)
	}
	at, err := s.frames(ctx, in.Thread, in.Frame, 1)
	if err != nil {
		return "", err
	}
	var result struct {
		Scopes []struct {
			variable
			Expensive bool
		}
	}
	if err := s.call(ctx, "scopes", &result, object{"frameId": at[0].ID}); err != nil {
		return "", err
	}
	var text strings.Builder
	for i, scope := range result.Scopes[:min(len(result.Scopes), page)] {
		fmt.Fprintf(&text, "%s [reference %d]\n", scope.Name, scope.VariablesReference)
		if i == 0 && !scope.Expensive && scope.VariablesReference > 0 { // the rest are globals and registers
			inner, err := s.expand(ctx, env, scope.VariablesReference, in.Start)
			if text.WriteString(inner); err != nil {
				return text.String(), err
			}
		}
	}
	return text.String(), nil
}

func (s *session) expand(ctx context.Context, env *tools.Env, reference, start int) (string, error) {
	var result struct{ Variables []variable }
	err := s.call(ctx, "variables", &result, object{"variablesReference": reference})
	var lines []string
	rest := result.Variables[min(start, len(result.Variables)):]
	for _, v := range rest[:min(len(rest), page+1)] {
		lines = append(lines, "  "+clip.Chars(env.Redact.String(v.Name), maxValue)+" "+v.describe(env, maxValue))
	}
	return paged(lines, start), err
}

func (s *session) evaluate(ctx context.Context, env *tools.Env, in input) (string, error) {
	at, err := s.frames(ctx, in.Thread, in.Frame, 1)
	if err != nil {
		return "", err
	}
	var result struct {
		variable
		Result string
	}
	if err := s.call(ctx, "evaluate", &result, object{"expression": in.Expression, "frameId": at[0].ID, "context": "repl"}); err != nil {
		return "", err
	}
	result.Value = cmp.Or(result.Result, "(no value)")
	return result.describe(env, maxEvaluated) + "\n", nil
}

func (v variable) describe(env *tools.Env, limit int) string {
	text := "= " + clip.Chars(env.Redact.String(v.Value), limit)
	if v.Type != "" {
		text = "(" + clip.Chars(v.Type, maxValue) + ") " + text
	}
	if v.VariablesReference > 0 {
		text += fmt.Sprintf(" [reference %d]", v.VariablesReference)
	}
	return text
}

func paged(lines []string, start int) string {
	if len(lines) > page {
		lines = append(lines[:page], fmt.Sprintf("[There are more; give start %d]", start+page))
	}
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}
