package storage

import (
	"fmt"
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

// ParseCleanable reads the names of the categories to clean. If there are none, it returns the Safe categories.
func ParseCleanable(names []string) ([]Category, error) {
	if len(names) == 0 {
		return CategoriesOf(Safe), nil
	}
	var categories []Category
	for _, name := range names {
		category, err := ParseCategory(name)
		if err != nil {
			return nil, err
		}
		if category.Cleanability() == None {
			return nil, fmt.Errorf("%s is never removed", category)
		}
		categories = append(categories, category)
	}
	return categories, nil
}
