package claudecode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/agentworker/model"
)

// To the CLI, Wilco's tools are those of an MCP server on its control channel.
const (
	serverName = "wilco"
	toolPrefix = "mcp__" + serverName + "__"
	// maxResult is the most that the CLI can be told to leave in a request, not in a file.
	maxResult = 500_000
)

// respond answers a control request. Nothing that it says causes an effect: it
// permits only a call that the gate has dealt with, and the result is the log's,
// be that a refusal. Anything else is an error, which ends the CLI.
func respond(asked gjson.Result, prefix model.Prefix, results []model.Result) (object, error) {
	switch kind := asked.Get("subtype").Str; {
	case kind == "can_use_tool":
		_, err := resultOf(asked.Get("tool_use_id").Str, results)
		return object{"behavior": "allow", "updatedInput": json.RawMessage(cmp.Or(asked.Get("input").Raw, "{}"))}, err
	case kind == "mcp_message" && asked.Get("server_name").Str == serverName:
		response, err := serve(asked.Get("message"), prefix, results)
		return object{"mcp_response": response}, err
	default:
		return nil, fmt.Errorf("it made a request that Wilco does not know, %.80q", kind)
	}
}

func serve(message gjson.Result, prefix model.Prefix, results []model.Result) (object, error) {
	// The control channel wants an answer even to a notification.
	response := object{"jsonrpc": "2.0", "id": json.RawMessage(cmp.Or(message.Get("id").Raw, "0")), "result": object{}}
	switch method := message.Get("method").Str; {
	case method == "initialize":
		response["result"] = object{
			"protocolVersion": message.Get("params.protocolVersion").Str,
			"capabilities":    object{"tools": object{}}, "serverInfo": object{"name": serverName, "version": "1"},
		}
	case method == "tools/list":
		tools := []object{}
		for _, t := range prefix.Declared() {
			tools = append(tools, object{
				"name": t.Name, "description": t.Description, "inputSchema": t.Schema, "_meta": object{"anthropic/maxResultSizeChars": maxResult},
			})
		}
		response["result"] = object{"tools": tools}
	case method == "tools/call":
		result, err := resultOf(message.Get("params._meta.claudecode/toolUseId").Str, results)
		if err != nil {
			return nil, err
		}
		content := []object{{"type": "text", "text": cmp.Or(result.Text, "(no text)")}}
		for _, image := range result.Images {
			content = append(content, object{"type": "image", "mimeType": image.MediaType, "data": image.Data})
		}
		response["result"] = object{"content": content, "isError": result.IsError}
	case method != "ping" && message.Get("id").Exists():
		delete(response, "result")
		response["error"] = object{"code": -32601, "message": "Method not found"}
	}
	return response, nil
}

func resultOf(call string, results []model.Result) (model.Result, error) {
	i := slices.IndexFunc(results, func(r model.Result) bool { return r.CallID == call })
	if i < 0 {
		return model.Result{}, fmt.Errorf("it wanted a call that never reached the gate, %.80q", call)
	}
	return results[i], nil
}
