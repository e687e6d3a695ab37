package output

import (
	"io"
	"strings"

	"github.com/docker/cli/cli/streams"
	"github.com/morikuni/aec"
)

// Screen shows a series of frames. On a terminal each frame replaces the last, and elsewhere it follows the last.
type Screen struct {
	out     *streams.Out
	redraws bool
}

// NewScreen returns a screen whose frames replace each other if live is set and out is a terminal.
func NewScreen(out *streams.Out, live bool) Screen {
	return Screen{out: out, redraws: live && canDraw(out)}
}

// Show writes a frame. To avoid flicker, it writes over the last frame first and then erases what is left of that.
func (s Screen) Show(frame string) error {
	if s.redraws {
		eraseRestOfLine := aec.EraseLine(aec.EraseModes.Tail).String()
		eraseRestOfScreen := aec.EraseDisplay(aec.EraseModes.Tail).String()
		frame = aec.Position(1, 1).String() + strings.ReplaceAll(frame, "\n", eraseRestOfLine+"\n") + eraseRestOfScreen
	}
	_, err := io.WriteString(s.out, frame)
	return err
}
