package output

import (
	"fmt"
	"time"

	"github.com/docker/cli/cli/streams"
	"github.com/morikuni/aec"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

const (
	// spinnerDelay keeps quick work from making the terminal flicker.
	spinnerDelay    = 300 * time.Millisecond
	spinnerInterval = 100 * time.Millisecond
)

var spinnerFrames = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Spinner shows on a terminal that something slow is under way.
type Spinner struct {
	out  *streams.Out
	hide func()
}

// NewSpinner returns a spinner that is hidden.
func NewSpinner(out *streams.Out) *Spinner { return &Spinner{out: out} }

// Show starts the spinner with a fixed label.
func (s *Spinner) Show(label string) { s.ShowFunc(func() string { return label }) }

// ShowFunc starts the spinner, and calls label for each frame. The first frame appears after a short delay.
func (s *Spinner) ShowFunc(label func() string) {
	s.Hide()
	if !canDraw(s.out) {
		return
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	s.hide = func() { close(stop); <-stopped }
	go func() {
		defer close(stopped)
		erase := "\r" + aec.EraseLine(aec.EraseModes.All).String()
		wait := spinnerDelay
		for frame := 0; ; frame++ {
			select {
			case <-stop:
				if frame > 0 {
					fmt.Fprint(s.out, erase)
				}
				return
			case <-time.After(wait):
				fmt.Fprintf(s.out, "%s%c %s", erase, spinnerFrames[frame%len(spinnerFrames)], text.EscapeLine(label()))
				wait = spinnerInterval
			}
		}
	}()
}

// Hide stops the spinner, and returns once its line is erased.
func (s *Spinner) Hide() {
	if s.hide != nil {
		s.hide()
		s.hide = nil
	}
}
