package output

import (
	"fmt"
	"os"
	"time"

	"github.com/docker/cli/cli/streams"
	"github.com/morikuni/aec"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Colour is a style from the terminal's own palette, so that it suits light and dark themes.
type Colour = aec.ANSI

// The colours in use.
var (
	Bold   = aec.Bold
	Faint  = aec.Faint
	Red    = aec.RedF
	Green  = aec.GreenF
	Yellow = aec.YellowF
	Cyan   = aec.CyanF
)

// Painter colours text for one stream.
type Painter struct{ on bool }

// NewPainter colours only on a terminal, and not under NO_COLOR.
func NewPainter(out *streams.Out) Painter {
	return Painter{on: canDraw(out) && os.Getenv("NO_COLOR") == ""}
}

func canDraw(out *streams.Out) bool { return out.IsTerminal() && os.Getenv("TERM") != "dumb" }

// In returns s in a colour.
func (p Painter) In(colour Colour, s string) string {
	if !p.on {
		return s
	}
	return colour.Apply(s)
}

// Spinner shows on a terminal that something slow is under way.
type Spinner struct {
	out  *streams.Out
	hide func()
}

// NewSpinner returns a spinner that is hidden.
func NewSpinner(out *streams.Out) *Spinner { return &Spinner{out: out} }

// Show starts the spinner with a fixed label.
func (s *Spinner) Show(label string) { s.ShowFunc(func() string { return label }) }

// ShowFunc starts the spinner. It appears after a moment, so that quick work does not flicker.
func (s *Spinner) ShowFunc(label func() string) {
	if s.Hide(); !canDraw(s.out) {
		return
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	s.hide = func() { close(stop); <-stopped }
	go func() {
		defer close(stopped)
		erase := "\r" + aec.EraseLine(aec.EraseModes.All).String()
		for frame, wait := 0, 300*time.Millisecond; ; frame, wait = frame+1, 100*time.Millisecond {
			select {
			case <-stop:
				if frame > 0 {
					fmt.Fprint(s.out, erase)
				}
				return
			case <-time.After(wait):
				fmt.Fprintf(s.out, "%s%c %s", erase, []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")[frame%10], text.Line(label()))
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
