package sandbox

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/wilco/wilco/internal/shellword"
)

// A Process is a command that Wilco talks to. Its Output gets standard error alone.
type Process struct {
	Stdin io.WriteCloser
	// Stdout ends once the command and all that it started are gone.
	Stdout io.ReadCloser

	kill context.CancelFunc
	done chan struct{}
	exit Exit
	err  error
}

// Start runs a command until it exits, its Timeout passes, ctx ends or it is
// closed. Wait says if it could not start. The caller closes it in any case.
func (b *Box) Start(ctx context.Context, c Command) (*Process, error) {
	input, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stdout, output, err := os.Pipe()
	if err != nil {
		input.Close()
		stdin.Close()
		return nil, err
	}
	p := &Process{Stdin: stdin, Stdout: stdout, done: make(chan struct{})}
	ctx, p.kill = context.WithCancel(ctx)
	c.pipes = []*os.File{input, output}
	go func() {
		p.exit, p.err = b.Run(ctx, c)
		close(p.done)
		input.Close()
		output.Close()
	}()
	return p, nil
}

// Done is closed once the command and all that it started are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait gives what Box.Run would. Someone must be reading Stdout.
func (p *Process) Wait() (Exit, error) {
	<-p.done
	return p.exit, p.err
}

// Close kills the command, and waits until it is gone.
func (p *Process) Close() error {
	p.kill()
	<-p.done
	p.Stdin.Close()
	p.Stdout.Close()
	return nil
}

// Exec gives the script that runs a program with exactly these arguments.
func Exec(program string, args ...string) string {
	words := []string{"exec", "--"}
	for _, word := range append([]string{program}, args...) {
		words = append(words, shellword.Quote(word))
	}
	return strings.Join(words, " ")
}
