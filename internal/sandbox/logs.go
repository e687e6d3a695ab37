package sandbox

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

const (
	maxLogLine = 500
	// Masking shorter values, such as "1" or "on", would shred a log and protect nothing.
	minMasked = 4
)

// LastLogs returns the last lines that a sandbox logged, with its variables' values masked.
func LastLogs(ctx context.Context, api client.APIClient, s Sandbox, lines int) ([]string, error) {
	if s.Details == nil || s.Started.IsZero() {
		return nil, nil
	}
	// The engine splits lines at 16 KiB, which bounds what a tail can hold.
	var log strings.Builder
	if err := engine.Logs(ctx, api, s.Details, client.ContainerLogsOptions{Tail: strconv.Itoa(lines)}, &log); err != nil {
		return nil, err
	}
	var last []string
	// Masked before it is cut, so that no half of a value is left.
	for line := range strings.Lines(s.Mask(log.String())) {
		line = strings.TrimRight(line, "\r\n")
		if len(line) > maxLogLine {
			line = line[:maxLogLine] + "…"
		}
		last = append(last, strings.ToValidUTF8(line, ""))
	}
	return last[max(len(last)-lines, 0):], nil
}

// Mask hides the values of the sandbox's variables in text. One of several lines, such as a key, is hidden line by line.
func (s Sandbox) Mask(text string) string {
	if s.Details == nil || text == "" {
		return text
	}
	var values []string
	for _, variable := range s.Details.Config.Env {
		_, value, _ := strings.Cut(variable, "=")
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minMasked {
				values = append(values, line)
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		text = strings.ReplaceAll(text, value, "***")
	}
	return text
}
