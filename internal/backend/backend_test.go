package backend

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

func TestMarksBecomeFacts(t *testing.T) {
	now := time.Now()
	mark := func(kind marks.Kind, minutesAgo int, fields map[marks.Field]string) marks.Mark {
		return marks.Mark{Kind: kind, Created: now.Add(-time.Duration(minutesAgo) * time.Minute), Fields: fields}
	}
	token, err := owner.Token(os.Getpid())
	assert.NilError(t, err)
	s := Sandbox{Sandbox: sandbox.Sandbox{Created: now.Add(-time.Hour), State: sandbox.StateCreated, ImageID: "sha256:1"}}
	s.Labels = Identity{Project: "shop", Owner: token, TTL: new(2 * time.Hour)}.Labels()
	s.Labels[LabelCreator], s.Labels[LabelOwnLimits] = token, "cpus,memory"

	s.SetMarks(nil, now)
	assert.Check(t, s.Lease.Ends.Equal(now.Add(time.Hour)) && s.Keep == nil && s.Owner.State == sandbox.OwnerAlive)
	assert.Check(t, !s.Starting && s.OwnLimits() == nil, "without the image's ID, those labels may be inherited")

	s.Labels[LabelImageID] = s.ImageID
	s.SetMarks(marks.Set{
		mark(marks.Renew, 30, map[marks.Field]string{marks.TTL: "9h"}),
		mark(marks.Keep, 20, map[marks.Field]string{marks.For: "1h", marks.Reason: "why", marks.If: marks.IfFailed}),
		mark(marks.Renew, 10, nil),
		mark(marks.Shell, 9, map[marks.Field]string{marks.For: "1m"}),
		mark(marks.Detach, 5, nil),
	}, now)
	assert.Check(t, s.Lease.Ends.Equal(now.Add(110*time.Minute)), "only the last renewal counts")
	assert.Check(t, is.DeepEqual(s.Keep, &sandbox.Keep{Reason: "why", IfFailed: true, Until: now.Add(40 * time.Minute)}))
	assert.Check(t, s.Starting && !s.ShellOpen && s.Owner.State == sandbox.OwnerNone)
	assert.Check(t, is.DeepEqual(s.OwnLimits(), []string{"cpus", "memory"}))

	s.SetMarks(marks.Set{
		mark(marks.Keep, 20, map[marks.Field]string{marks.For: "a while"}),
		mark(marks.Renew, 10, map[marks.Field]string{marks.TTL: "a while"}),
		mark(marks.Shell, 9, map[marks.Field]string{marks.For: "1h"}),
	}, now)
	assert.Check(t, s.Keep.Until.IsZero(), "a period that cannot be read never ends")
	assert.Check(t, s.Lease.Err != nil && s.ShellOpen)
}

func TestANameMustMatchOneSandbox(t *testing.T) {
	var all []Sandbox
	for id, name := range map[string]string{"db12": "coder", "db34": "db12", "ef56": "checks"} {
		all = append(all, Sandbox{Sandbox: sandbox.Sandbox{ID: id, Name: name}, ContainerName: name})
	}
	for name, want := range map[string]string{
		"coder": "db12", "/coder": "db12", "db12": "db34", "e": "ef56",
		"db": "could be any of", "ef": "ef is a container, but no sandbox", "": "no such sandbox",
	} {
		chosen, err := Query{Names: []string{name}}.Choose(all, map[string]bool{"ef": true, "coder": true, "db12": true})
		if err != nil {
			assert.Check(t, is.ErrorContains(err, want))
		} else {
			assert.Check(t, is.Equal(chosen[0].ID, want))
		}
	}
}

type logs struct {
	Backend

	text string
}

func (l logs) Logs(context.Context, Sandbox, int) (string, error) { return l.text, nil }

func TestLogsShowNoPartOfASecret(t *testing.T) {
	s := Sandbox{Inspected: true, Sandbox: sandbox.Sandbox{Started: time.Now()}}
	s.SetEnv([]string{"KEY=made-up", "LONGER=made-up-key", "PEM=first line\nsecond line", "DEBUG=1"})
	padding := strings.Repeat("x", maxLogLine-4)
	text := "dropped\n1 made-up-key\r\nsecond line\n" + padding + "made-up-key and more\n"

	lines, err := LastLogs(t.Context(), logs{text: text}, s, 3)
	assert.NilError(t, err)
	assert.DeepEqual(t, lines, []string{"1 ***", "***", padding + "*** …"})
}
