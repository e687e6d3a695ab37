package output

import (
	"os"

	"github.com/docker/cli/cli/streams"
	"github.com/morikuni/aec"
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

// NewPainter returns a Painter that uses colours only if out is a terminal and NO_COLOR is not set.
func NewPainter(out *streams.Out) Painter {
	return Painter{on: canDraw(out) && os.Getenv("NO_COLOR") == ""}
}

func canDraw(out *streams.Out) bool { return out.IsTerminal() && os.Getenv("TERM") != "dumb" }

// Paint returns s in a colour.
func (p Painter) Paint(colour Colour, s string) string {
	if !p.on {
		return s
	}
	return colour.Apply(s)
}
