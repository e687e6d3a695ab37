package dashboard

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/docker-harness/docker-harness/sandbox"
)

// reactionTime is how long after a change on the screen a key may still be meant for what was there before.
const reactionTime = 700 * time.Millisecond

var help = [][2]string{
	{"↑ ↓ j k", "select or scroll (also PgUp, PgDn, Home and End)"},
	{"/", "filter by name, title, role, run ID, project or verdict"},
	{"enter", "show the details of the selected sandbox"},
	{"z", "switch between cards and one line for each sandbox"},
	{"o", "follow its output"},
	{"t", "attach to it; detach to come back"},
	{"w", "show its work as a diff"},
	{"f", "fetch its work to a branch"},
	{"h", "allow a host that it was refused"},
	{"i", "compare its settings with those of a new sandbox"},
	{"g", "open a shell in it; leave the shell to come back"},
	{"v", "verify what it can reach"},
	{"m", "keep it, or stop keeping it"},
	{"l", "edit its limits, or the project's limits"},
	{"x", "stop it"},
	{"d", "remove it, if it is recent or left-over"},
	{"p", "show the plan of a prune, and then prune"},
	{"a", "stop and remove all of this project's sandboxes"},
	{"tab 1 2 3 4", "switch between sandboxes, images, disk and doctor"},
	{"b", "in the images view: build the images"},
	{"c", "in the disk view: clean the selected sandbox"},
	{"r", "refresh"},
	{"esc", "go back"},
	{"q", "quit"},
}

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	key := msg.String()
	m.status = statusMsg{}
	switch {
	case key == "ctrl+c":
		return tea.Interrupt
	case m.prompt != noPrompt:
		return m.promptKey(msg)
	case m.page != nil && (m.choiceKey(key) || m.scrollKey(key)):
		return nil
	case m.page != nil && m.page.question != "":
		return m.answer(key)
	}
	switch key {
	case "q":
		return tea.Quit
	case "tab":
		return m.openTab((m.tab + 1) % tabCount)
	case "shift+tab":
		return m.openTab((m.tab + tabCount - 1) % tabCount)
	case "1", "2", "3", "4":
		return m.openTab(tab(key[0] - '1'))
	case "r":
		m.source.refresh()
		for _, e := range m.onScreen() {
			m.work.expire(e.ID)
		}
		return m.openTab(m.tab)
	case "?":
		m.show(page{title: "Keys", lines: keyList(help)})
	case "p":
		return m.open("Prune", m.source.planPrune)
	case "esc":
		if m.page == nil {
			m.filter = ""
		}
		return m.openTab(sandboxesTab)
	default:
		return m.tabKey(key)
	}
	return nil
}

func (m *model) tabKey(key string) tea.Cmd {
	e, selected := m.current()
	switch {
	case m.tab == imagesTab && key == "b" && m.source.Cluster == nil:
		return m.source.build()
	case m.tab == diskTab && key == "c" && selected:
		return m.open("Clean "+e.Name, func(p loadedProject) (page, error) { return m.source.planClean(p, e) })
	case m.page != nil && m.tab == sandboxesTab && key == "enter":
		m.closePage()
	case m.page == nil:
		return m.listKey(key)
	}
	return nil
}

func (m *model) scrollKey(key string) bool {
	move, ok := linesMoved(key, m.scroll.Height(), m.scroll.TotalLineCount())
	m.scroll.SetYOffset(m.scroll.YOffset() + move)
	if ok && m.page.follows {
		m.catchUpWithLog()
	}
	return ok
}

// choiceKey reports false for a key that has nothing to do with choosing.
func (m *model) choiceKey(key string) bool {
	count := len(m.page.choices)
	move, moves := linesMoved(key, m.scroll.Height(), count)
	switch {
	case count == 0:
		return false
	case key == "enter":
		m.page.choices[m.page.chosen](m)
		return true
	case moves:
		m.page.chosen = min(max(m.page.chosen+move, 0), count-1)
		m.layOutPage()
		m.scroll.EnsureVisible(m.page.chosen, 0, 0)
	}
	return moves
}

// linesMoved returns how far a key moves the selection, and false for a key that does not move it.
func linesMoved(key string, page, all int) (int, bool) {
	move, ok := map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "pgdown": page, "home": -all, "end": all,
	}[key]
	return move, ok
}

// answer treats every key except y as no.
func (m *model) answer(key string) tea.Cmd {
	asked := *m.page
	back := m.openTab(m.tab)
	if strings.ToLower(key) != "y" {
		m.status = statusMsg{text: "Nothing was changed"}
		return back
	}
	if asked.opensResult != nil {
		return asked.opensResult(m)
	}
	m.status = statusMsg{text: asked.title + ": in progress…"}
	return tea.Batch(asked.onYes, back)
}

func (m *model) listKey(key string) tea.Cmd {
	if move, ok := linesMoved(key, m.cardsThatFit(), len(m.entries)); ok {
		m.selectAt(m.position() + move)
		return nil
	}
	e, selected := m.current()
	switch {
	case key == "/":
		m.startPrompt(filterPrompt, m.filter)
	case key == "z":
		m.compact = !m.compact
	case key == "a":
		return m.open("Remove all", m.source.planRemoveAll)
	case time.Since(m.selectionJumped) < reactionTime:
		m.status = statusMsg{text: "That key was ignored, because the sandbox that was selected has just left the list"}
	case key == "l" && (!selected || e.Verdict == sandbox.Other):
		m.limitsTarget = entry{}
		m.startPrompt(projectLimitsPrompt, "")
	case !selected:
	case key == "enter":
		return m.open(e.Name, func(p loadedProject) (page, error) { return m.source.details(p, e) })
	case key == "i":
		return m.open("Settings of "+e.Name, func(p loadedProject) (page, error) {
			return m.source.compareSettings(p, e)
		})
	case key == "o":
		return m.followLog(e)
	case key == "v":
		m.status = statusMsg{text: "Verifying " + e.Name + "…"}
		return m.source.verify(e)
	case e.Verdict == sandbox.Other && slices.Contains([]string{"g", "m", "x", "d", "t", "w", "f", "h"}, key):
		m.status = statusMsg{text: e.Name + " is read-only here: " + e.Reason, failed: true}
	default:
		return m.changeKey(key, e)
	}
	return nil
}

// removable reports whether a sandbox can be removed without force.
func removable(e entry) bool { return e.Verdict == sandbox.Recent || e.Verdict == sandbox.LeftOver }

func (m *model) changeKey(key string, e entry) tea.Cmd {
	facts := []string{plain(e.Name + " is " + string(e.Verdict) + ": " + e.Reason)}
	switch {
	case key == "g":
		return m.source.shell(e)
	case key == "t":
		return m.attach(e)
	case key == "w":
		return m.showDiff(e)
	case key == "f":
		return m.fetchWork(e)
	case key == "h":
		return m.open("Hosts refused to "+e.Name, func(p loadedProject) (page, error) { return m.source.chooseHost(p, e) })
	case key == "m":
		return m.source.toggleKeep(e)
	case key == "l":
		m.limitsTarget = e
		m.startPrompt(sandboxLimitsPrompt, "")
	case key == "x" && !e.Running():
		m.status = statusMsg{text: e.Name + " is not running"}
	case key == "x":
		if e.AutoRemove {
			facts = append(facts,
				paint(failure, "It was created with --rm, so stopping it removes it. If it is kept, it is paused instead."))
			for _, v := range e.Volumes(nil) {
				facts = append(facts, plain("It would be removed with "+v.String()))
			}
		}
		m.show(page{title: "Stop", lines: facts, question: "Stop " + e.Name + "?", onYes: m.source.stop(e)})
	case key == "d" && removable(e):
		return m.askToRemove(e, facts)
	case key == "d":
		m.status = statusMsg{
			text: e.Name + " is " + string(e.Verdict) + ", so it cannot be removed: " + e.Reason, failed: true,
		}
	}
	return nil
}

// askToRemove asks at once, unless the sandbox has volumes that must be measured first.
func (m *model) askToRemove(e entry, facts []string) tea.Cmd {
	ask := page{
		title: "Remove", lines: facts, question: "Remove " + e.Name + " and its anonymous volumes?",
		onYes: m.source.remove([]string{e.ID}, nil),
	}
	if len(e.Volumes(nil)) == 0 {
		m.show(ask)
		return nil
	}
	return m.open(ask.title, func(p loadedProject) (page, error) {
		ask.lines = append(ask.lines, m.source.volumeLines(p, e)...)
		return ask, nil
	})
}

func (m *model) startPrompt(p prompt, text string) {
	m.prompt = p
	m.input.Prompt = plain(map[prompt]string{
		filterPrompt:        "Filter: ",
		sandboxLimitsPrompt: "Limits of " + m.limitsTarget.Name + ": ",
		projectLimitsPrompt: "The project's limits: ",
	}[p])
	m.input.SetValue(text)
	m.input.CursorEnd()
	m.input.Focus()
}

func (m *model) promptKey(msg tea.KeyPressMsg) tea.Cmd {
	asked, typed := m.prompt, m.input.Value()
	switch key := msg.String(); {
	case key == "tab" && asked == sandboxLimitsPrompt:
		m.startPrompt(projectLimitsPrompt, typed)
		return nil
	case key == "tab" && asked == projectLimitsPrompt && m.limitsTarget.ID != "":
		m.startPrompt(sandboxLimitsPrompt, typed)
		return nil
	case key == "esc":
		m.prompt, typed = noPrompt, ""
	case key == "enter":
		// If the prompt closed, a correction would be taken for the keys of the list.
		if _, err := parseLimits(typed); err != nil && asked != filterPrompt {
			m.status = statusMsg{text: err.Error(), failed: true}
			return nil
		}
		m.prompt = noPrompt
	default:
		m.input, _ = m.input.Update(msg)
		typed = m.input.Value()
	}
	switch {
	case asked == filterPrompt:
		m.filter, m.selectionJumped = typed, time.Time{}
		if m.position() < 0 {
			m.selectAt(0)
		}
	case m.prompt != noPrompt, strings.TrimSpace(typed) == "":
	case asked == projectLimitsPrompt:
		return m.source.setLimits(typed)
	default:
		return m.source.setLimits(typed, m.limitsTarget.ID)
	}
	return nil
}

func (m *model) openTab(t tab) tea.Cmd {
	m.tab = t
	switch t {
	case imagesTab:
		return m.open("", m.source.images)
	case diskTab:
		e, _ := m.current()
		return m.open("", func(p loadedProject) (page, error) { return m.source.disk(p, e) })
	case doctorTab:
		return m.open("", m.source.doctor)
	default:
		m.closePage()
		return nil
	}
}
