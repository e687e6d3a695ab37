package output

import (
	"io"
	"math"
	"strings"

	"github.com/docker/cli/cli/streams"
	"github.com/morikuni/aec"
)

// Bar draws a share, from 0 to 1, in a number of cells.
func Bar(share float64, cells int) string {
	full := int(math.Round(min(max(share, 0), 1) * float64(cells)))
	return strings.Repeat("█", full) + strings.Repeat("░", cells-full)
}

// Branch is the start of a line in a tree.
func Branch(depth int) string {
	if depth == 0 {
		return ""
	}
	return strings.Repeat("  ", depth-1) + "└ "
}

// Screen shows one frame after another: over each other on a terminal, and otherwise in a row.
type Screen struct {
	out     *streams.Out
	redraws bool
}

// NewScreen returns a screen that redraws if live is set and out can.
func NewScreen(out *streams.Out, live bool) Screen {
	return Screen{out: out, redraws: live && canDraw(out)}
}

// Show writes a frame. It erases what is left of the last one only afterwards, which avoids a flicker.
func (s Screen) Show(frame string) error {
	if s.redraws {
		frame = aec.Position(1, 1).String() + strings.ReplaceAll(frame, "\n", aec.EraseLine(aec.EraseModes.Tail).String()+"\n") + aec.EraseDisplay(aec.EraseModes.Tail).String()
	}
	_, err := io.WriteString(s.out, frame)
	return err
}
