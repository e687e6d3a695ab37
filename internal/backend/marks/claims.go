package marks

import (
	"os"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

// NewClaim starts a mark by which this process holds something, until it ends or period is over.
func NewClaim(kind Kind, project string, period time.Duration) Mark {
	// Without a token the owner is unknown, and the period alone ends the claim.
	token, _ := owner.Token(os.Getpid())
	return Mark{Kind: kind, Project: project, Fields: map[Field]string{Owner: token, For: units.Duration(period)}}
}

// Lapsed says why a claim no longer counts. It is empty for one that does, and for any other mark.
func (m Mark) Lapsed(now time.Time) string {
	period, err := units.ParseDuration(m.Fields[For])
	if m.Foreign || m.Kind == Keep || err != nil {
		return ""
	}
	if status := owner.Check(m.Fields[Owner], now.Sub(m.Created)); status.State == owner.Dead {
		return "its " + status.Reason
	}
	if end := m.Created.Add(period); now.After(end) {
		return "it ended " + units.Ago(end, now)
	}
	return ""
}
