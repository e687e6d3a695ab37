package harness

import (
	"fmt"
	"sync"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Level says how much attention a notice deserves.
type Level int

// The levels of a notice, from least to most important.
const (
	// Info says what the client is doing, such as building an image.
	Info Level = iota
	// Hint suggests a better way to write something.
	Hint
	// Note says that something is not quite as it was asked for.
	Note
	// Warning is about something that is likely to cause trouble.
	Warning
)

// Notice is a remark for a person. Its text may quote a sandbox, so escape it before it goes to a terminal.
type Notice struct {
	Level Level
	Text  string
	// Advice, if it is set, is a sentence that says what to do about it.
	Advice string
}

// String returns the notice's text, after a word for its level.
func (n Notice) String() string {
	return map[Level]string{Hint: "Hint: ", Note: "Note: ", Warning: "Warning: "}[n.Level] + n.Text
}

type notifier struct {
	mutex   sync.Mutex
	receive func(Notice)
}

func (c *Client) notify(notice Notice) {
	if c.notifier.receive == nil {
		return
	}
	c.notifier.mutex.Lock()
	defer c.notifier.mutex.Unlock()
	c.notifier.receive(notice)
}

func (c *Client) notifyf(level Level, format string, args ...any) {
	c.notify(Notice{Level: level, Text: fmt.Sprintf(format, args...)})
}

func (c *Client) notes(notes []string) {
	for _, note := range notes {
		c.notify(Notice{Level: Note, Text: note})
	}
}

// warn reports a failure that does not stop the work.
func (c *Client) warn(err error) {
	if err != nil {
		c.notify(Notice{Level: Warning, Text: text.ErrorOnOneLine(err)})
	}
}
