package dashboard

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/egress/squid"
)

// refusedHost is the requests that one rule would allow.
type refusedHost struct {
	rule     string
	requests int
	// example is the most frequent of them.
	example refusal.Refusal
}

// stillRefused leaves out what has been allowed since, and what no rule can allow.
func stillRefused(p loadedProject, e entry, refusals []refusal.Refusal) []refusedHost {
	if len(refusals) == 0 {
		return nil
	}
	var hosts []refusedHost
	allowed := p.Network.For(e.Role()).Allow
	for _, r := range refusals {
		for _, rule := range egress.Advise([]refusal.Refusal{r}, allowed).Rules {
			if i := slices.IndexFunc(hosts, func(h refusedHost) bool { return h.rule == rule }); i >= 0 {
				hosts[i].requests += r.Count
			} else {
				hosts = append(hosts, refusedHost{rule: rule, requests: r.Count, example: r})
			}
		}
	}
	return hosts
}

func (m *model) refusedHosts(e entry) []refusedHost {
	return stillRefused(m.project, e, m.refusals[e.ID])
}

// chooseHost lists the hosts as they are now. The list then stays, so that it cannot change under the cursor.
func (s *source) chooseHost(p loadedProject, e entry) (page, error) {
	if err := s.requireEngine("an allowlist"); err != nil {
		return page{}, err
	}
	refusals, err := egress.RefusalsOf(s.ctx, s.API, p.client.Project(), e.Sandbox, p.RefusalStore())
	hosts := stillRefused(p, e, refusals)
	if len(hosts) == 0 {
		return page{lines: []string{plain(e.Name + " was refused no host that could be allowed. Its details list all of its refused requests.")}}, err
	}
	var list page
	for _, host := range hosts {
		list.lines = append(list.lines, plain(fmt.Sprintf("%4d × %s  %s", host.requests, host.rule, host.example.Program)))
		list.choices = append(list.choices, func(m *model) { m.show(askToAllow(e, host)) })
	}
	return list, nil
}

func askToAllow(e entry, host refusedHost) page {
	lines := []string{
		paint(bold, host.rule), "",
		plain(fmt.Sprintf("%s was refused %s to this host.", e.Name, text.Count(host.requests, "request"))),
		"This adds it to network.allow in harness.yaml, and applies that at once.",
		"The project's sandboxes can then send it anything that they can read.",
	}
	if name := host.example.Host; squid.IsPrivate(name) || name == squid.HostMachine {
		lines = append(lines, paint(failure, "This is not on the internet, but on the engine's machine or a private network."))
	}
	return page{title: "Allow a host", lines: lines, question: "Allow " + host.rule + "?", opensResult: func(m *model) tea.Cmd {
		return m.open("Allow a host", func(p loadedProject) (page, error) { return m.source.allow(p, host.rule) })
	}}
}

// allow never approves harness.yaml. If a change to it is waiting for approval, the client refuses.
func (s *source) allow(p loadedProject, rule string) (page, error) {
	if p.Network.Allow == nil {
		return page{}, errors.New("nothing was changed: the project has no allowlist, so allowing one host would forbid all others")
	}
	// The sandbox chose the name. Without a scheme, one such as "github" would stand for all the hosts of a preset.
	if !strings.Contains(rule, ":") {
		rule = "http://" + rule
	}
	var notices, lines []string
	allowed, err := s.clientWithNotices(p, &notices).Allow(s.ctx, rule)
	s.refresh()
	for _, host := range allowed.Hosts {
		lines = append(lines, plain("Added "+host+" to network.allow."))
	}
	switch {
	case err != nil && len(lines) == 0:
		return page{}, err
	case err != nil:
		lines = append(lines, paint(failure, "Not every sandbox got the change: "+text.ErrorOnOneLine(err)),
			"To try again, run: docker harness network apply")
	}
	return page{lines: append(lines, notices...)}, nil
}
