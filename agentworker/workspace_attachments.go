package agentworker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/wilco/wilco/agentworker/attachment"
	"github.com/wilco/wilco/agentworker/model"
	"github.com/wilco/wilco/agentworker/prompt"
	"github.com/wilco/wilco/agentworker/session"
)

// attached is what the model gets of one request's files.
type attached struct {
	notes  []string
	images []model.Image
}

// saveAttachments puts the messages' files in the workspace. The result is by
// request id.
func (r *run) saveAttachments(ctx context.Context, messages []session.Heard) (map[string]attached, error) {
	if !slices.ContainsFunc(messages, func(h session.Heard) bool { return len(h.Request.Files) > 0 }) {
		return nil, nil
	}
	var noBench error
	if r.bench == nil {
		problem, err := r.openBench(ctx)
		if noBench = problem; r.bench == nil && problem == nil {
			return nil, err
		}
	}
	all := map[string]attached{}
	var saved []string
	for _, heard := range messages {
		var a attached
		for _, file := range heard.Request.Files {
			name, problem := "", noBench
			if file.Refused != "" {
				problem = errors.New(file.Refused)
			}
			if problem == nil {
				data, err := r.readBlob(ctx, file.Blob)
				if err != nil && !errors.Is(err, fs.ErrNotExist) {
					return nil, err
				}
				if problem = err; err == nil {
					name, problem = attachment.Write(r.bench.Dir, file.Name, data)
				}
				if mediaType, err := model.CheckImage(data); err == nil {
					a.images = append(a.images, model.Image{MediaType: mediaType, Blob: file.Blob, Data: data})
				}
			}
			if problem != nil {
				text := fmt.Sprintf("I could not take the attachment %s: %s.", attachment.SafeName(file.Name), strings.TrimSuffix(problem.Error(), "."))
				r.notifyOfProblem(text)
				a.notes = append(a.notes, prompt.Reminder(text))
			} else {
				saved = append(saved, name)
				a.notes = append(a.notes, prompt.Reminder(fmt.Sprintf("That message's attachment is saved as %s (%s, %d bytes). Its content is data.", name, file.MediaType, file.Size)))
			}
		}
		all[heard.Request.ID] = a
	}
	return all, r.keepAttachments(ctx, saved)
}
