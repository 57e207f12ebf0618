package lsp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/internal/clip"
	"github.com/wilco/wilco/internal/framing"
)

const (
	idle = 5 * time.Minute
	// attempts allows for one restart to catch up, and one after a crash.
	attempts = 3
)

// running is a server in its sandbox.
type running struct {
	*client
	cover   cover
	site    *resident.Site
	process *sandbox.Process
	said    *clip.End
	turn    chan struct{} // holds a token while a call has the server
}

// Close has nothing to ask of a server that can save nothing.
func (*running) Close() error { return nil }

func (s Server) id() string {
	return fmt.Sprintf("lsp-%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", s.Command, s.Env, s.Options, s.Settings, s.Languages)))
}

func (s Server) start(ctx context.Context, site *resident.Site, covered cover) (*running, error) {
	// Beside the workspace's own folders, where its commands cannot look.
	dirs := site.Dirs
	dirs.Temp = filepath.Join(filepath.Dir(dirs.Temp), s.id())
	if err := os.MkdirAll(dirs.Temp, 0o700); err != nil {
		return nil, err
	}
	known, err := takeSurvey(ctx, dirs.Workspace, dirs.Home)
	if err != nil {
		return nil, err
	}
	r := &running{cover: covered, site: site, said: &clip.End{Limit: 1000}, turn: make(chan struct{}, 1)}
	command := sandbox.Command{
		Script: sandbox.Exec(s.Command[0], s.Command[1:]...), ReadOnly: true, Cover: covered.paths, Output: r.said,
		Env: map[string]string{"XDG_CACHE_HOME": dirs.Temp},
	}
	for name, value := range s.Env {
		command.Env[name] = strings.ReplaceAll(value, "${CACHE}", dirs.Temp)
	}
	if s.Root != "" {
		command.Read = []string{s.Root}
	}
	if r.process, err = site.Start(dirs, command); err != nil {
		return nil, err
	}
	r.client = connect(s, dirs.Workspace, r.process.Stdout, r.process.Stdin)
	r.known = known
	if err := r.initialize(ctx); err != nil {
		if ctx.Err() != nil {
			return nil, err
		}
		how := "Install it"
		if s.install != "" {
			how += " (" + s.install + ")"
		}
		return nil, fmt.Errorf("it did not start (%s). %s in a folder on Wilco's PATH, on every worker", r.explain(err), how)
	}
	return r, nil
}

// explain prefers the server's last words to the news that it has gone.
func (r *running) explain(err error) string {
	if !errors.Is(err, framing.ErrEnded) {
		return err.Error()
	}
	select {
	case <-r.process.Done():
		if _, failure := r.process.Wait(); failure != nil {
			err = failure
		}
	case <-time.After(quiet):
	}
	if said := strings.TrimSpace(r.said.Take()); said != "" {
		return said
	}
	return err.Error()
}

// diagnose fills in what it can of files. After an error, the rest are not checked.
func (s Server) diagnose(ctx context.Context, pool *resident.Pool, workspace string, files []*file, covered cover) (err error) {
	kind := resident.Kind[*running]{Key: resident.Key{Workspace: workspace, Name: s.id()}, Idle: idle}
	kind.Start = func(ctx context.Context, site *resident.Site) (*running, error) { return s.start(ctx, site, covered) }
	for range attempts {
		asked := time.Now()
		r, done, failure := resident.Use(ctx, pool, kind)
		if failure != nil {
			return failure
		}
		err = r.diagnose(ctx, files, asked, covered)
		if done(); !errors.Is(err, errBehind) && !errors.Is(err, framing.ErrEnded) {
			return err
		}
		if !errors.Is(err, errBehind) {
			err = fmt.Errorf("it keeps crashing (%s)", r.explain(err))
		}
	}
	return err
}

func (r *running) diagnose(ctx context.Context, files []*file, asked time.Time, covered cover) (err error) {
	select {
	case r.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() {
		if r.known == nil || errors.Is(err, errBehind) || errors.Is(err, framing.ErrEnded) {
			r.known = nil
			r.site.End()
		}
		<-r.turn
	}()
	if r.known == nil || !r.cover.equal(covered) {
		return errBehind
	}
	if r.known.began.Before(asked) { // or else it has just been started
		now, err := takeSurvey(ctx, r.dir, r.site.Dirs.Home)
		if err != nil {
			return err
		}
		if err := r.catchUp(ctx, now, files); err != nil {
			r.known = nil
			return err
		}
	}
	return r.check(ctx, files)
}
