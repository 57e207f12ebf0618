package setup

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wilco/wilco/internal/printable"
)

const resume = "what was saved is kept, so run wilco init again to go on"

// dialog asks questions at a terminal, or takes a line for each from a pipe.
type dialog struct {
	in       *os.File
	lines    *bufio.Scanner
	out      io.Writer
	terminal bool
}

func newDialog(in *os.File, out io.Writer) *dialog {
	d := &dialog{in: in, out: out, terminal: isatty.IsTerminal(in.Fd()), lines: bufio.NewScanner(in)}
	if !d.terminal { // looking for a byte order mark would wait for three bytes
		d.lines = bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	}
	return d
}

func (d *dialog) say(text string) { fmt.Fprintln(d.out, text) }

// note reports on an answer, in words that may come from a server.
func (d *dialog) note(text string) { d.say("  " + printable.Line(text)) }

type question struct {
	text     string
	fallback string // what an empty answer stands for
	hint     string // about an empty answer, in place of the fallback
	secret   bool
}

// ask repeats a question until accept takes the answer. From a pipe it does not,
// since the next line is meant for something else, and may be another service's key.
func (d *dialog) ask(ctx context.Context, q question, accept func(answer string) error) error {
	for {
		answer, err := d.read(ctx, q)
		if err != nil {
			return err
		}
		switch err := accept(cmp.Or(answer, q.fallback)); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return errors.New("interrupted; " + resume)
		case !d.terminal:
			return fmt.Errorf("%s: %s", q.text, printable.Line(err.Error()))
		default:
			d.note(err.Error())
		}
	}
}

func (d *dialog) read(ctx context.Context, q question) (string, error) {
	if q.secret || !d.terminal {
		defer d.say("") // no Enter is echoed
	}
	if q.secret && d.terminal {
		restore, err := hideTyping(int(d.in.Fd()))
		if err != nil {
			return "", fmt.Errorf("cannot hide what is typed: %w; pipe the answers in instead", err)
		}
		defer restore()
		q.text += " (not shown)"
	}
	if !q.secret {
		q.hint = cmp.Or(q.hint, q.fallback)
	}
	if q.hint != "" {
		q.text += " [" + q.hint + "]"
	}
	fmt.Fprint(d.out, q.text+": ")
	scanned := make(chan bool, 1)
	go func() { scanned <- d.lines.Scan() }()
	select {
	case <-ctx.Done():
		return "", errors.New("interrupted; " + resume)
	case ok := <-scanned:
		if !ok {
			return "", fmt.Errorf("no answer came (%w); %s", cmp.Or(d.lines.Err(), io.EOF), resume)
		}
	}
	return unwrap(d.lines.Text()), nil
}

// unwrap removes the spaces and quotes that come with text from a chat or a document.
func unwrap(text string) string {
	return strings.Trim(text, " \t\r\"'`‘’“”\u00a0\u200b\ufeff")
}

func hideTyping(fd int) (restore func(), err error) {
	before, err := unix.IoctlGetTermios(fd, getTerminal)
	if err != nil {
		return nil, err
	}
	hidden := *before
	hidden.Lflag &^= unix.ECHO
	return func() { _ = unix.IoctlSetTermios(fd, setTerminal, before) }, unix.IoctlSetTermios(fd, setTerminal, &hidden)
}

// choose never repeats a wrong answer, which may be a token.
func (d *dialog) choose(ctx context.Context, text, fallback string, options ...string) (choice string, err error) {
	list := strings.Join(options, ", ")
	err = d.ask(ctx, question{text: text + " (" + list + ")", fallback: fallback}, func(answer string) error {
		if choice = strings.ToLower(answer); !slices.Contains(options, choice) {
			return errors.New("answer with one of " + list)
		}
		return nil
	})
	return choice, err
}
