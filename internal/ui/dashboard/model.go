package dashboard

import (
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/textinput"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"github.com/docker-harness/docker-harness/internal/inspect/confine"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
)

type tab int

const (
	sandboxesTab tab = iota
	imagesTab
	diskTab
	doctorTab
	tabCount
)

// page is text in place of the cards: a tab, details, or a question.
type page struct {
	// id keeps content that was loaded for an earlier page, and arrives late, from replacing this page.
	id    int
	title string
	lines []string
	// question is asked if onYes is set.
	question string
	onYes    tea.Cmd
}

// prompt is a line being typed.
type prompt int

const (
	noPrompt prompt = iota
	filterPrompt
	sandboxLimitsPrompt
	projectLimitsPrompt
)

type (
	pageMsg   page
	statusMsg struct {
		text   string
		failed bool
	}
	verifiedMsg confine.Report
	clockMsg    time.Time
)

const historyLength = 12

type model struct {
	source        *source
	width, height int
	clock         time.Time

	surveyMsg
	loaded        bool
	connectionErr error
	history       map[string][]usage.Use
	refusals      map[string]int
	verified      map[string]confine.Report

	tab tab
	// selected is an ID, so that a key acts on the card that the user saw, even if the list changes.
	selected string
	// top is the first card shown.
	top    int
	filter string
	status statusMsg

	page       *page
	lastPageID int
	scroll     viewport.Model
	prompt     prompt
	input      textinput.Model
	// limitsTarget is the sandbox whose limits are being typed.
	limitsTarget entry
}

func newModel(s *source, project loadedProject) *model {
	m := &model{
		source: s, clock: time.Now(), surveyMsg: surveyMsg{project: project},
		history: map[string][]usage.Use{}, verified: map[string]confine.Report{},
		scroll: viewport.New(), input: textinput.New(),
	}
	m.input.SetStyles(textinput.Styles{})
	return m
}

func tick() tea.Cmd { return tea.Every(time.Second, func(t time.Time) tea.Msg { return clockMsg(t) }) }

func (m *model) Init() tea.Cmd { return tick() }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.layOutPage()
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.input, cmd = m.input.Update(msg)
	case clockMsg:
		m.clock, cmd = time.Time(msg), tick()
	case surveyMsg:
		at := m.position()
		m.surveyMsg, m.loaded, m.connectionErr = msg, true, nil
		if m.position() < 0 {
			m.selectAt(at)
		}
	case usageMsg:
		m.recordUsage(msg)
	case refusalsMsg:
		m.refusals = msg
	case offlineMsg:
		m.connectionErr = msg.err
	case verifiedMsg:
		report := confine.Report(msg)
		m.verified[report.ID] = report
		m.status = statusMsg{text: report.Name + ": " + report.Summary(), failed: !report.Confined()}
	case statusMsg:
		m.status = msg
		m.source.refresh()
		if m.tab != sandboxesTab && m.page.onYes == nil {
			cmd = m.openTab(m.tab)
		}
	case pageMsg:
		if m.page != nil && m.page.id == msg.id {
			m.page = (*page)(&msg)
			m.layOutPage()
		}
	}
	m.scrollToSelection()
	return m, cmd
}

func (m *model) recordUsage(uses []usage.Use) {
	history := map[string][]usage.Use{}
	for _, use := range uses {
		past := m.history[use.ID]
		history[use.ID] = append(past[max(len(past)-historyLength+1, 0):], use)
	}
	m.history = history
}

// shown are the cards that pass the filter.
func (m *model) shown() []entry {
	if m.filter == "" {
		return m.entries
	}
	return slices.DeleteFunc(slices.Clone(m.entries), func(e entry) bool {
		words := strings.Join([]string{e.Name, e.Title(), e.Role(), e.Run(), e.Project(), string(e.Verdict)}, " ")
		return !strings.Contains(strings.ToLower(words), strings.ToLower(m.filter))
	})
}

// position is -1 if no card is selected.
func (m *model) position() int {
	return slices.IndexFunc(m.shown(), func(e entry) bool { return e.ID == m.selected })
}

func (m *model) selectAt(i int) {
	if shown := m.shown(); len(shown) > 0 {
		m.selected = shown[min(max(i, 0), len(shown)-1)].ID
	}
}

func (m *model) current() (entry, bool) {
	if i := m.position(); i >= 0 {
		return m.shown()[i], true
	}
	return entry{}, false
}

func (m *model) scrollToSelection() {
	at, fit := max(m.position(), 0), m.cardsThatFit()
	m.top = max(min(m.top, at, len(m.shown())-fit), at-fit+1, 0)
}

// open shows a page at once, and fills it when load returns.
func (m *model) open(title string, load func(loadedProject) (page, error)) tea.Cmd {
	m.show(page{title: title, lines: []string{faint.Render("Loading…")}})
	id, read := m.page.id, m.source.reload
	return func() tea.Msg {
		var loaded page
		project, err := read()
		if err == nil {
			loaded, err = load(project)
		}
		if err != nil {
			loaded = page{lines: []string{paint(failure, err.Error())}}
		}
		loaded.id, loaded.title = id, title
		return pageMsg(loaded)
	}
}

func (m *model) show(p page) {
	m.lastPageID++
	p.id = m.lastPageID
	m.page = &p
	m.layOutPage()
	m.scroll.GotoTop()
}
