package dashboard

import (
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/config"
)

// volumeLines names the volumes that would go with the sandboxes, under a heading. It is empty if there are none.
func (s *source) volumeLines(p loadedProject, entries ...entry) []string {
	going := make([]backend.Sandbox, len(entries))
	for i, e := range entries {
		going[i] = e.Sandbox.Sandbox
	}
	sizes := backend.MeasureVolumes(s.ctx, s.newBackend(), going)
	var lines []string
	for _, box := range going {
		for _, v := range box.Volumes(sizes) {
			lines = append(lines, plain(box.Name+": "+v.String()))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if p.Sandboxes.Unsaved == config.UnsavedDiscard {
		return append([]string{"", paint(failure, "What is in these anonymous volumes cannot be got back:")}, lines...)
	}
	return append([]string{
		"", "Work in git repositories is saved first, and a sandbox stays if that fails.",
		paint(warning, "Other files in these anonymous volumes cannot be got back:"),
	}, lines...)
}
