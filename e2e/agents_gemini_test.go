//go:build throwaway && agents

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

const geminiShell = "run_shell_command"

// serveGemini is the mock model behind Google's Gemini API.
func serveGemini(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Tools    json.RawMessage
		Contents []struct {
			Parts []struct {
				Text             string
				FunctionResponse struct{ Response json.RawMessage }
			}
		}
	}
	if !readRequest(w, r, r.Header.Get("X-Goog-Api-Key"), &request) {
		return
	}
	c := conversation{messages: toJSON(request.Contents), hasShell: strings.Contains(string(request.Tools), geminiShell)}
	for _, content := range request.Contents {
		for _, part := range content.Parts {
			c.toolOutput += string(part.FunctionResponse.Response)
		}
	}

	if !strings.HasSuffix(r.PathValue("call"), ":streamGenerateContent") {
		// Before each task, Gemini CLI asks how hard it is, in order to choose a model.
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, toJSON(geminiResponse(object{"text": toJSON(object{"complexity_reasoning": "One edit.", "complexity_score": 1})})))
		return
	}
	next := c.reply()
	part := object{"text": next.text}
	if next.command != "" {
		part = object{"functionCall": object{"name": geminiShell, "args": object{"command": next.command}}}
	}
	writeEvents(w, geminiResponse(part))
}

func geminiResponse(part object) object {
	return object{
		"candidates":    []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": 10, "candidatesTokenCount": 10, "totalTokenCount": 20},
	}
}
