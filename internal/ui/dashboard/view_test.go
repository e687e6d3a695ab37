package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/inspect/confine"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/sandbox"
)

func sampleModel(width, height int) *model {
	live := &source{ctx: context.Background(), newBackend: func() backend.Backend { return fake.New() }}
	shop := live.withClient(&project.Project{Config: &config.Config{Project: "shop"}})
	survey := surveyMsg{project: shop, host: usage.Machine{Name: "laptop", Product: "Docker 28.5.2", Host: backend.Host{NanoCPUs: 8e9, MemoryBytes: 16 << 30}}}
	for i, verdict := range []sandbox.Verdict{sandbox.InUse, sandbox.Kept, sandbox.LeftOver, sandbox.Recent, sandbox.Other} {
		survey.entries = append(survey.entries, entry{
			containers.Sandbox{Sandbox: backend.Sandbox{Sandbox: sandbox.Sandbox{ID: fmt.Sprint(i), Name: fmt.Sprint("coder-", i), State: sandbox.StateRunning, Outdated: i == 2, Labels: map[string]string{
				sandbox.LabelTitle: []string{"Fix the login", "ログインを直す 🚀", "\x1b[2Jplain\ntext", strings.Repeat("長い", 60), ""}[i],
				sandbox.LabelRole:  "coder", sandbox.LabelRun: "nightly", sandbox.LabelWorkdir: "/home/dev/shop",
			}}}},
			sandbox.Judgement{Verdict: verdict, Reason: "owner (pid 4121) is gone; started 3h ago"},
		})
	}
	m := newModel(live, shop)
	m.clock = time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)
	survey.now = m.clock
	for i := range survey.entries {
		survey.entries[i].Inspected = true
	}
	first, second := &survey.entries[0], &survey.entries[1]
	first.Started, first.Timeout = m.clock.Add(-time.Minute), 2*time.Hour
	first.Ports = sandbox.Ports{{Port: 3000, Protocol: "tcp", HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: 49153}}
	second.Lease = sandbox.Lease{Ends: m.clock.Add(25 * time.Minute)}
	work := func(id, branch string) workMsg {
		return workMsg{id: id, reading: workReading{at: m.clock.Add(-12 * time.Second), WorkSummary: harness.WorkSummary{
			Branch: branch, Work: []sandbox.Work{{State: sandbox.WorkUnsaved, Commits: 2, Files: 5, Insertions: 120, Deletions: 8}},
		}}}
	}
	for _, msg := range []tea.Msg{
		tea.WindowSizeMsg{Width: width, Height: height},
		survey,
		refusalsMsg{"0": {{Host: "cdn.example.com", Port: 443, Count: 3}}},
		work("0", "harness/coder-0"), work("1", "\x1b[2J"+strings.Repeat("枝", 80)),
		outputMsg{byID: map[string]outputReading{"0": {line: "Running the tests"}, "1": {line: verbatim("\a" + strings.Repeat("長い", 200))}}},
	} {
		m.Update(msg)
	}
	for i := range 8 {
		m.Update(usageMsg{{ID: "0", CPUPercent: new(25.0 * float64(i)), CPUs: new(2.0), MemoryBytes: new(int64(i) << 29), MemoryLimitBytes: new(int64(4 << 30)), OOMKilled: true}})
	}
	return m
}

func (m *model) typed(keys string) {
	for _, r := range keys {
		m.Update(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
}

func TestViews(t *testing.T) {
	for name, arrange := range map[string]func(*model){
		"cards":    func(*model) {},
		"compact":  func(m *model) { m.typed("zj") },
		"allow":    func(m *model) { m.show(askToAllow(m.entries[0], m.refusedHosts(m.entries[0])[0])) },
		"scrolled": func(m *model) { m.typed("jjjjd") },
		"filter":   func(m *model) { m.typed("/kept") },
		"remove":   func(m *model) { m.typed("jjd") },
		"limits":   func(m *model) { m.typed("lcpus=2") },
		"help":     func(m *model) { m.typed("?") },
		"offline":  func(m *model) { m.Update(offlineMsg{errors.New("connection refused")}) },
		"details": func(m *model) {
			m.show(page{title: "coder-0", lines: details{
				entry: m.entries[0],
				report: confine.Report{
					Path:      []string{"sandbox", "closed network", "proxy"},
					Findings:  []confine.Finding{{Name: confine.Network, Status: confine.OK, Detail: "closed, except through its proxy to: api.example.com, *.example.org, git.example.com:8443"}},
					Processes: []confine.Process{{PID: 1, Name: "init", Seccomp: true}, {PID: 7, PPID: 1, Name: "claude", Seccomp: true}, {PID: 9, Name: "sh"}},
				},
				refusals: []refusal.Refusal{{Count: 3, Host: "cdn.example.com", Port: 443, Program: "curl", Reason: "not on the allowlist"}},
				logs:     []string{"\x1b]0;title\adone"},
			}.lines()})
		},
	} {
		for _, size := range [][2]int{{80, 24}, {81, 25}, {200, 60}, {40, 10}, {5, 2}} {
			m := sampleModel(size[0], size[1])
			arrange(m)
			frame := m.frame()
			assert.Check(t, lipgloss.Width(frame) <= size[0] && lipgloss.Height(frame) <= size[1], "%s overflows %v", name, size)
			assert.Check(t, !strings.Contains(frame, "\x1b[2J") && !strings.Contains(frame, "\a"))
			if size[0] == 80 {
				golden.Assert(t, ansi.Strip(frame)+"\n", name+".golden")
			}
		}
	}
}

func TestOnlyYesGoesAhead(t *testing.T) {
	for key, want := range map[rune]bool{'y': true, 'n': false, 'd': false, tea.KeyEnter: false} {
		m := sampleModel(80, 24)
		m.typed("jjd")
		_, cmd := m.Update(tea.KeyPressMsg{Code: key})
		assert.Equal(t, cmd != nil, want, string(key))
		assert.Assert(t, m.page == nil)
	}
}

func TestALateQuestionIsDropped(t *testing.T) {
	m := sampleModel(80, 24)
	m.typed("p")
	late := pageMsg{id: m.page.id, onYes: tea.Quit}
	m.typed("?")
	m.Update(late)
	assert.Assert(t, m.page.onYes == nil)
}
