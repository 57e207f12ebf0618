package agentworker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/dispatcher/wire"
)

// lookPatience bounds the wait for a repository, as a command keeps the thread's
// inbox waiting with it.
const lookPatience = time.Minute

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// readRepository makes a repository's latest commit its offering. It does not touch a run.
func (w *Worker) readRepository(ctx context.Context, settings Settings) (problem string, err error) {
	record, err := library.Read(ctx, w.Store)
	if err != nil {
		return "", err
	}
	limited, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	base, err := w.Workspaces.LatestBase(limited, settings.Workspace)
	if err == nil {
		err = w.shelf.Offer(limited, settings.Repository, base, w.Redact.String)
	}
	if err != nil {
		if limited.Err() != nil {
			err = errors.New("it took too long")
		}
		problem = "I could not read the repository, so what it brings is as I last saw it, until a reload or a new workspace. " + sentence(err)
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	return problem, w.shelf.Looked(ctx, settings.Repository, record.Generation)
}

// lookAtRepository reads a trusted repository's latest commit for a command.
func (r *run) lookAtRepository(ctx context.Context, req wire.Request) error {
	settings := r.Settings(req.Thread)
	if trust, err := r.shelf.TrustIn(ctx, settings.Repository); !trust.On {
		return err
	}
	problem, err := r.readRepository(ctx, settings)
	if problem != "" && err == nil {
		r.post(wire.Post{Thread: req.Thread, Private: &wire.Private{To: req.From, ReplyTo: req.ReplyTo, Problem: true, Text: problem}})
	}
	return err
}

// catchUpWithReload reads the repository for the first step, in any thread, that follows a reload.
func (r *run) catchUpWithReload(ctx context.Context) error {
	var problem string
	var failure error
	settings := r.settings()
	err := r.await(ctx, r.hold.Draining, func(ctx context.Context) { problem, failure = r.readRepository(ctx, settings) })
	if err != nil || r.interrupted() || errors.Is(failure, context.Canceled) {
		return err
	} else if problem != "" && failure == nil {
		r.notifyOfProblem(problem)
	}
	return failure
}

// learnFrom takes a trusted repository's offering from a workspace that has just been made.
func (r *run) learnFrom(ctx context.Context, ws *workspace.Workspace) error {
	repository := r.settings().Repository
	if trust, err := r.shelf.TrustIn(ctx, repository); !trust.On {
		return err
	}
	base, err := ws.Base()
	if err != nil {
		return err
	}
	return r.shelf.Offer(ctx, repository, base, r.Redact.String)
}
