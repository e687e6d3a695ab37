package storage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Category says what some files are for.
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

// The values of Cleanability.
const (
	None    Cleanability = "none"    // They are never removed.
	Confirm Cleanability = "confirm" // They are removed only if the user names the category.
	Safe    Cleanability = "safe"    // They are removed by default, because programs create them again.
)

// categoryInfo is a row of categoryTable.
type categoryInfo struct {
	category     Category
	cleanability Cleanability
	// loss tells the user what is lost if the category is cleaned.
	loss string
	// places are the paths whose files are in the category. They may contain *, and ~ is any user's home directory.
	places []string
}

var categoryTable = []categoryInfo{
	{category: Workspace, cleanability: None},
	{category: Repositories, cleanability: None},
	{category: Conversations, cleanability: None, places: strings.Fields(`
		~/.claude/projects ~/.claude/history.jsonl ~/.claude/file-history
		~/.codex/sessions ~/.codex/archived_sessions ~/.codex/history.jsonl
		~/.gemini/tmp ~/.gemini/history
		~/.local/share/opencode/storage ~/.local/share/opencode/snapshot`)},
	{category: State, cleanability: None, places: strings.Fields(`
		~/.claude ~/.claude.json ~/.codex ~/.gemini ~/.local/share/opencode ~/.config ~/.local/state
		~/.ssh ~/.aws ~/.gnupg ~/.docker ~/.kube ~/.netrc ~/.npmrc ~/.gitconfig ~/.git-credentials
		~/.cargo/credentials.toml ~/.cache/huggingface/token ~/.cache/huggingface/stored_tokens`)},
	{category: Other, cleanability: None, places: []string{"/"}},
	{
		category: ModelWeights, cleanability: Confirm,
		loss: "models have to be downloaded again, and any that were made in the sandbox are lost",
		places: strings.Fields(`
			~/.cache/huggingface/hub ~/.cache/huggingface/xet ~/.cache/torch ~/.cache/llama.cpp ~/.cache/whisper
			~/.ollama/models`),
	},
	{
		category: BrowserProfiles, cleanability: Confirm,
		loss: "browsers lose their logins, cookies and history",
		places: strings.Fields(`
			~/.config/chromium ~/.config/google-chrome ~/.mozilla
			~/.cache/ms-playwright/mcp-* /tmp/playwright_*_profile-* /tmp/puppeteer_dev_*`),
	},
	{
		category: Artifacts, cleanability: Confirm,
		loss: "downloads, reports and crash dumps are lost, and Playwright's browsers have to be installed again",
		places: strings.Fields(`
			~/Downloads ~/artifacts /artifacts /var/crash
			/tmp/playwright-artifacts-* ~/.cache/ms-playwright ~/.cache/puppeteer ~/.cache/Cypress`),
	},
	{
		category: Trash, cleanability: Confirm,
		loss:   "files in the trash can no longer be restored",
		places: []string{"~/.local/share/Trash", "~/.Trash"},
	},
	{category: Logs, cleanability: Safe, places: strings.Fields(`
		/var/log ~/.npm/_logs ~/.claude/debug ~/.codex/log ~/.local/share/opencode/log`)},
	{category: Scratch, cleanability: Safe, places: []string{"/tmp", "/var/tmp"}},
	{category: PackageStores, cleanability: Safe, places: strings.Fields(`
		~/.npm ~/.local/share/pnpm/store ~/.pnpm-store ~/.cache/pnpm ~/.cache/yarn ~/.bun/install/cache
		~/.cache/pip ~/.cache/uv ~/.cache/pypoetry/cache
		~/go/pkg/mod /go/pkg/mod
		~/.cargo/registry ~/.cargo/git /usr/local/cargo/registry /usr/local/cargo/git
		/var/cache/apt /var/lib/apt/lists /var/cache/apk ~/.gradle/caches`)},
	{category: BuildCaches, cleanability: Safe, places: strings.Fields(`
		~/.cache/go-build ~/.cache/golangci-lint ~/.cache/ccache ~/.ccache ~/.cache/sccache
		~/.cache/node-gyp ~/.cache/typescript`)},
}

// Categories returns all categories, in the order in which they are shown.
func Categories() []Category {
	all := make([]Category, len(categoryTable))
	for i, row := range categoryTable {
		all[i] = row.category
	}
	return all
}

// CategoriesOf returns the categories that have one of the cleanabilities.
func CategoriesOf(cleanabilities ...Cleanability) []Category {
	return slices.DeleteFunc(Categories(), func(c Category) bool {
		return !slices.Contains(cleanabilities, c.Cleanability())
	})
}

func (c Category) info() *categoryInfo {
	return &categoryTable[slices.IndexFunc(categoryTable, func(row categoryInfo) bool { return row.category == c })]
}

// Cleanability says when the category's files may be removed.
func (c Category) Cleanability() Cleanability { return c.info().cleanability }

// betterProtectedThan reports whether the category's files are harder to remove than those of another.
func (c Category) betterProtectedThan(other Category) bool {
	order := []Cleanability{Safe, Confirm, None}
	return slices.Index(order, c.Cleanability()) > slices.Index(order, other.Cleanability())
}

// Loss tells the user what is lost if the category is cleaned. It is empty unless the cleanability is Confirm.
func (c Category) Loss() string { return c.info().loss }

// ParseCategory reads a category's name.
func ParseCategory(name string) (Category, error) {
	var names []string
	for _, c := range Categories() {
		if strings.EqualFold(strings.TrimSpace(name), string(c)) {
			return c, nil
		}
		names = append(names, string(c))
	}
	return "", fmt.Errorf("unknown category %q: %s", name, text.Suggest(name, names))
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
			return nil, fmt.Errorf("files in the category %s are never removed", category)
		}
		categories = append(categories, category)
	}
	return categories, nil
}
