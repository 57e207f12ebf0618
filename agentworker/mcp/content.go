package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/internal/plainjson"
)

// content gathers what a server sent, in the forms that a model takes.
type content struct {
	parts  []string
	images [][]byte
}

func (c *content) addText(text string) {
	if text != "" {
		c.parts = append(c.parts, text)
	}
}

func (c *content) addResult(result *sdk.CallToolResult) {
	for _, part := range result.Content {
		switch part := part.(type) {
		case *sdk.TextContent:
			c.addText(part.Text)
		case *sdk.ImageContent:
			c.images = append(c.images, mendPNG(part.Data))
		case *sdk.AudioContent:
			c.addText(fmt.Sprintf("[%d bytes of audio (%s), which cannot be shown]", len(part.Data), part.MIMEType))
		case *sdk.ResourceLink:
			c.addText("[A resource for " + readName + "] " + describeResource(part.URI, part.Name, part.MIMEType, part.Description))
		case *sdk.EmbeddedResource:
			c.addResource(part.Resource)
		default:
			c.addText("[Content of a kind that cannot be shown]")
		}
	}
	value := result.StructuredContent
	if value == nil || slices.ContainsFunc(c.parts, func(text string) bool { return repeats(value, text) }) {
		return
	}
	text, _ := plainjson.Marshal(value) // it was decoded from JSON
	if c.addText(string(text)); isRounded(value) {
		c.addText("[In that JSON, whole numbers of 16 digits or more may have been rounded]")
	}
}

// repeats reports whether a structured result says no more than a text does.
func repeats(value any, text string) bool {
	var decoded any
	isJSON := json.Unmarshal([]byte(text), &decoded) == nil
	same := func(value any) bool { return value == text || isJSON && reflect.DeepEqual(value, decoded) }
	if wrapper, _ := value.(map[string]any); len(wrapper) == 1 && same(cmp.Or(wrapper["content"], wrapper["result"])) {
		return true
	}
	return same(value)
}

// isRounded looks for numbers that the SDK's float64 may not have held.
func isRounded(value any) bool {
	switch value := value.(type) {
	case float64:
		return math.Abs(value) >= 1<<53
	case []any:
		return slices.ContainsFunc(value, isRounded)
	case map[string]any:
		for _, child := range value {
			if isRounded(child) {
				return true
			}
		}
	}
	return false
}

func (c *content) addResource(r *sdk.ResourceContents) {
	switch {
	case r == nil:
	case len(r.Blob) == 0:
		c.addText("[" + r.URI + "]\n" + r.Text)
	case utf8.Valid(r.Blob) && !slices.Contains(r.Blob, 0):
		c.addText("[" + r.URI + "]\n" + string(r.Blob))
	case strings.HasPrefix(r.MIMEType, "image/"):
		c.addText("[" + r.URI + "]")
		c.images = append(c.images, mendPNG(r.Blob))
	default:
		c.addText(fmt.Sprintf("[%s is %d bytes of %s, which cannot be shown]", r.URI, len(r.Blob), cmp.Or(r.MIMEType, "binary data")))
	}
}

// mendPNG drops the optional chunks whose checksums are wrong. Viewers skip them,
// so servers do send such pictures, but Go's decoder refuses the whole.
func mendPNG(data []byte) []byte {
	const signature, framing, optional = "\x89PNG\r\n\x1a\n", 12, 0x20
	rest, ok := bytes.CutPrefix(data, []byte(signature))
	if !ok {
		return data
	}
	mended := []byte(signature)
	for len(rest) >= framing && int64(binary.BigEndian.Uint32(rest)) <= int64(len(rest)-framing) {
		end := framing + int(binary.BigEndian.Uint32(rest))
		if rest[4]&optional == 0 || crc32.ChecksumIEEE(rest[4:end-4]) == binary.BigEndian.Uint32(rest[end-4:]) {
			mended = append(mended, rest[:end]...)
		}
		rest = rest[end:]
	}
	return append(mended, rest...)
}

func describeResource(details ...string) string {
	return strings.Join(slices.DeleteFunc(details, func(detail string) bool { return detail == "" }), " | ")
}

func (c *content) deliver(ctx context.Context, env *tools.Env, isError bool) (tools.Result, error) {
	result, err := env.Deliver(ctx, strings.Join(c.parts, "\n"), c.images...)
	result.IsError = result.IsError || isError
	return result, err
}
