package tools

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/wilco/wilco/agentworker/model"
)

// maxDeliveredImages bounds the pictures in one result.
const maxDeliveredImages = 10

// Deliver makes a result of what another program gave: redacted, clipped and
// saved like a command's output. Its error is Action.Run's.
func (env *Env) Deliver(ctx context.Context, text string, pictures ...[]byte) (Result, error) {
	var output capture
	_, _ = output.Write([]byte(env.Redact.String(text))) // a capture never fails
	result, err := output.finish(ctx, env)
	for i, data := range pictures {
		if err != nil {
			break
		}
		mediaType, problem := model.CheckImage(data)
		if i == maxDeliveredImages {
			result.Text = withNote(result.Text, fmt.Sprintf("[%d more images are left out]", len(pictures)-i))
			break
		} else if problem != nil {
			result.Text = withNote(result.Text, fmt.Sprintf("[An image cannot be shown: %v]", problem))
			continue
		}
		var blob string
		if blob, err = env.PutBlob(ctx, bytes.NewReader(data)); err == nil {
			result.Images = append(result.Images, model.Image{MediaType: mediaType, Blob: blob, Data: data})
			result.Text = withNote(result.Text, fmt.Sprintf("[An image: %s, %d bytes]", mediaType, len(data)))
		}
	}
	result.Text = cmp.Or(result.Text, "(no output)")
	return conclude(ctx, result, err)
}
