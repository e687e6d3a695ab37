//go:build throwaway && agents

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"

	"golang.org/x/net/websocket"
)

// serveOpenAI is the mock model behind OpenAI's Responses API, which Codex uses over a WebSocket.
func serveOpenAI(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+mockKey {
		refuseKey(w)
		return
	}
	websocket.Server{Handler: func(socket *websocket.Conn) {
		for {
			var request openAIRequest
			if websocket.JSON.Receive(socket, &request) != nil {
				return
			}
			for _, event := range request.events() {
				if websocket.JSON.Send(socket, event) != nil {
					return
				}
			}
		}
	}}.ServeHTTP(w, r)
}

type openAIRequest struct {
	// Generate is false in a request that only warms the connection up.
	Generate *bool
	Input    []struct {
		Type            string
		Content, Output json.RawMessage
	}
}

func (r openAIRequest) events() []object {
	response := object{"id": "resp_" + rand.Text()}
	created, completed := object{"type": "response.created", "response": response}, object{"type": "response.completed", "response": response}
	if r.Generate != nil && !*r.Generate {
		return []object{created, completed}
	}
	c := conversation{messages: toJSON(r.Input), hasShell: true}
	for _, item := range r.Input {
		if strings.HasSuffix(item.Type, "_call_output") {
			c.toolOutput = string(item.Output)
		}
	}
	next := c.reply()
	item := object{"type": "message", "role": "assistant", "id": "msg_" + rand.Text(), "content": []object{{"type": "output_text", "text": next.text}}}
	if next.command != "" {
		item = object{"type": "function_call", "call_id": "call_" + rand.Text(), "name": "exec_command", "arguments": toJSON(object{"cmd": next.command})}
	}
	return []object{created, {"type": "response.output_item.done", "item": item}, completed}
}
