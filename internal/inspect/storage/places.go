// Package storage finds what fills a sandbox's disk, and removes what comes back by itself.
package storage

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Category is what some files are for.
type Category string

// The categories.
const (
	Workspace       Category = "workspace"
	Repositories    Category = "repositories"
	Conversations   Category = "conversations"
	State           Category = "state"
	Other           Category = "other"
	ModelWeights    Category = "model-weights"
	BrowserProfiles Category = "browser-profiles"
	Artifacts       Category = "artifacts"
	Trash           Category = "trash"
	Logs            Category = "logs"
	Scratch         Category = "scratch"
	PackageStores   Category = "package-stores"
	BuildCaches     Category = "build-caches"
)

// Cleanability says when a category's files may be removed.
type Cleanability string

// The cleanabilities.
const (
	None    Cleanability = "none"
	Confirm Cleanability = "confirm" // Only when it is named.
	Safe    Cleanability = "safe"
)

// kind is a row of the one table of categories.
type kind struct {
	category     Category
	cleanability Cleanability
	// loss is what cleaning it costs.
	loss string
	// places are patterns of paths. ~ is any user's home.
	places string
}

var kinds = []kind{
	{Workspace, None, "", ""},
	{Repositories, None, "", ""},
	{Conversations, None, "", "~/.claude/projects ~/.claude/history.jsonl ~/.claude/file-history ~/.codex/sessions ~/.codex/archived_sessions ~/.codex/history.jsonl " +
		"~/.gemini/tmp ~/.gemini/history ~/.local/share/opencode/storage ~/.local/share/opencode/snapshot"},
	{State, None, "", "~/.claude ~/.claude.json ~/.codex ~/.gemini ~/.local/share/opencode ~/.config ~/.local/state ~/.ssh ~/.aws ~/.gnupg ~/.docker ~/.kube " +
		"~/.netrc ~/.npmrc ~/.gitconfig ~/.git-credentials ~/.cargo/credentials.toml ~/.cache/huggingface/token ~/.cache/huggingface/stored_tokens"},
	{Other, None, "", "/"},
	{
		ModelWeights, Confirm, "models have to be downloaded again, and any that were made here are lost",
		"~/.cache/huggingface/hub ~/.cache/huggingface/xet ~/.cache/torch ~/.cache/llama.cpp ~/.cache/whisper ~/.ollama/models",
	},
	{
		BrowserProfiles, Confirm, "browsers lose their logins, cookies and history",
		"~/.config/chromium ~/.config/google-chrome ~/.mozilla ~/.cache/ms-playwright/mcp-* /tmp/playwright_*_profile-* /tmp/puppeteer_dev_*",
	},
	{
		Artifacts, Confirm, "downloads, reports and crash dumps are lost, and Playwright's browsers have to be installed again",
		"~/Downloads ~/artifacts /artifacts /var/crash /tmp/playwright-artifacts-* ~/.cache/ms-playwright ~/.cache/puppeteer ~/.cache/Cypress",
	},
	{Trash, Confirm, "files in the trash can no longer be restored", "~/.local/share/Trash ~/.Trash"},
	{Logs, Safe, "", "/var/log ~/.npm/_logs ~/.claude/debug ~/.codex/log ~/.local/share/opencode/log"},
	{Scratch, Safe, "", "/tmp /var/tmp"},
	{PackageStores, Safe, "", "~/.npm ~/.local/share/pnpm/store ~/.pnpm-store ~/.cache/pnpm ~/.cache/yarn ~/.bun/install/cache ~/.cache/pip ~/.cache/uv " +
		"~/.cache/pypoetry/cache ~/go/pkg/mod /go/pkg/mod ~/.cargo/registry ~/.cargo/git /usr/local/cargo/registry /usr/local/cargo/git " +
		"/var/cache/apt /var/lib/apt/lists /var/cache/apk ~/.gradle/caches"},
	{BuildCaches, Safe, "", "~/.cache/go-build ~/.cache/golangci-lint ~/.cache/ccache ~/.ccache ~/.cache/sccache ~/.cache/node-gyp ~/.cache/typescript"},
}

// Categories lists them in the order in which they are shown.
func Categories() []Category {
	all := make([]Category, len(kinds))
	for i, k := range kinds {
		all[i] = k.category
	}
	return all
}

// CategoriesOf lists those that have one of the cleanabilities.
func CategoriesOf(cleanabilities ...Cleanability) []Category {
	return slices.DeleteFunc(Categories(), func(c Category) bool { return !slices.Contains(cleanabilities, c.Cleanability()) })
}

func (c Category) kind() kind {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.category == c })]
}

// Cleanability says when its files may be removed.
func (c Category) Cleanability() Cleanability { return c.kind().cleanability }

// Loss says what cleaning it costs, if it does not come back by itself.
func (c Category) Loss() string { return c.kind().loss }

// ParseCategory reads a category's name.
func ParseCategory(name string) (Category, error) {
	var names []string
	for _, c := range Categories() {
		if strings.EqualFold(strings.TrimSpace(name), string(c)) {
			return c, nil
		}
		names = append(names, string(c))
	}
	return "", fmt.Errorf("unknown category %q: the nearest is %q", name, text.Nearest(name, names))
}

// places finds the category that a path starts, if it starts one. The deepest place above a file decides for it.
type places struct {
	exact    map[string]Category
	patterns map[int][]pattern
}

type pattern struct {
	glob     string
	category Category
}

// newPlaces ranks the working directory over the project's own paths, and those over the table.
func newPlaces(workdir string, env []string, extra map[string]Category) places {
	dirs := map[string]string{}
	for _, variable := range env {
		if name, value, _ := strings.Cut(variable, "="); path.IsAbs(value) && path.Clean(value) != "/" {
			dirs[name] = value
		}
	}
	home := dirs["HOME"]
	p := places{exact: map[string]Category{}, patterns: map[int][]pattern{}}
	add := func(place string, category Category) {
		expanded := []string{place}
		if rest, inHome := strings.CutPrefix(place, "~"); inHome {
			expanded = []string{"/root" + rest, "/home/*" + rest, cmp.Or(home, "/root") + rest}
		}
		for _, each := range expanded {
			if each = path.Clean(each); strings.Contains(each, "*") {
				depth := strings.Count(each, "/")
				p.patterns[depth] = append([]pattern{{each, category}}, p.patterns[depth]...)
			} else {
				p.exact[each] = category
			}
		}
	}
	for _, k := range kinds {
		for place := range strings.FieldsSeq(k.places) {
			add(place, k.category)
		}
	}
	// A home under /tmp is not scratch, and neither is wherever an agent is told to keep its state.
	if strings.HasPrefix(home, "/tmp/") || strings.HasPrefix(home, "/var/tmp/") {
		add(home, Other)
	}
	for name := range strings.FieldsSeq("CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME") {
		if dirs[name] != "" {
			add(dirs[name], State)
		}
	}
	for _, place := range slices.Sorted(maps.Keys(extra)) {
		add(place, extra[place])
	}
	if workdir = path.Clean("/" + workdir); workdir != "/" {
		p.exact[workdir] = Workspace
	}
	return p
}

func (p places) all(yield func(string, Category) bool) {
	for place, category := range p.exact {
		if !yield(place, category) {
			return
		}
	}
	for _, patterns := range p.patterns {
		for _, each := range patterns {
			if !yield(each.glob, each.category) {
				return
			}
		}
	}
}

func (p places) at(file string) (Category, bool) {
	if category, ok := p.exact[file]; ok {
		return category, true
	}
	for _, candidate := range p.patterns[strings.Count(file, "/")] {
		if fixed, _, _ := strings.Cut(candidate.glob, "*"); strings.HasPrefix(file, fixed) {
			if matched, _ := path.Match(candidate.glob, file); matched {
				return candidate.category, true
			}
		}
	}
	return "", false
}

// around returns the category of the deepest place that is or holds an absolute path.
func (p places) around(file string) Category {
	for ; len(file) > 1; file = path.Dir(file) {
		if category, listed := p.at(file); listed {
			return category
		}
	}
	return Other
}
