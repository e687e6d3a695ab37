package usage

import (
	"path"
	"slices"
	"strings"
)

// Kind is what a process is for.
type Kind string

// The kinds of process.
const (
	Agent           Kind = "agent-runtime"
	Toolchain       Kind = "toolchain"
	LanguageServer  Kind = "language-server"
	Search          Kind = "search"
	Browser         Kind = "browser"
	Git             Kind = "git"
	Terminal        Kind = "terminal"
	LocalModel      Kind = "local-model"
	NestedContainer Kind = "nested-container"
	Other           Kind = "other"
)

// kinds lists programs by name, as patterns. The first row that matches wins.
var kinds = []struct {
	kind     Kind
	programs string
}{
	{Agent, "claude claude-code codex codex-* opencode opencode-* gemini gemini-cli aider goose cursor-agent copilot amp qwen"},
	{LanguageServer, "gopls rust-analyzer* clangd pyright* basedpyright* pylsp tsserver jdtls *-language-server *-languageserver *-langserver *-lsp"},
	{Toolchain, "go compile link asm vet *.test cargo rustc rustup cc cc1* c++ gcc* g++* clang* ld ld.* as make cmake ninja bazel* " +
		"npm npm-cli npx pnpm yarn tsc esbuild vite webpack eslint jest vitest mocha pip pip3 uv poetry pytest tox mypy ruff " +
		"mvn gradle gradlew javac dotnet bundle gem composer apt apt-get dpkg apk dnf golangci-lint"},
	{Search, "rg grep egrep fgrep ugrep ag ack fd fdfind find fzf ast-grep"},
	{Browser, "chrome chrome-* chrome_* chromium* google-chrome* headless_shell firefox* webkit* playwright playwright-core chromedriver geckodriver"},
	{Git, "git git-* gh glab"},
	{LocalModel, "ollama* llama-* llamafile vllm local-ai text-generation-*"},
	{NestedContainer, "docker dockerd docker-proxy containerd* runc crun podman conmon buildkitd buildctl buildah nerdctl"},
	{Terminal, "sh bash dash ash zsh fish tmux* screen sshd ttyd script"},
}

// interpreters are named after the script that they run.
const interpreters = "node nodejs bun deno python python[23]* ruby perl env busybox sh bash dash"

func matchesAny(patterns, name string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// kindOf guesses the kind of a process from its command line.
func kindOf(command string) Kind {
	for _, name := range namesOf(strings.Fields(command)) {
		for _, row := range kinds {
			if matchesAny(row.programs, name) {
				return row.kind
			}
		}
	}
	return Other
}

// namesOf lists the names by which a command may be known, the most specific first.
func namesOf(words []string) []string {
	if len(words) == 0 {
		return nil
	}
	// A login shell's name starts with a dash, and some programs retitle themselves "name: state".
	program := strings.ToLower(strings.Trim(path.Base(words[0]), "-:"))
	for _, suffix := range []string{".js", ".mjs", ".cjs", ".py", ".sh"} {
		program = strings.TrimSuffix(program, suffix)
	}
	names := []string{program}
	if at := strings.LastIndex(words[0], "/node_modules/"); at >= 0 {
		parts := strings.Split(words[0][at+len("/node_modules/"):], "/")
		names = append(names, parts[:min(len(parts), 2)]...)
	}
	script := slices.IndexFunc(words[1:], func(word string) bool { return word == "-c" || !strings.HasPrefix(word, "-") })
	if matchesAny(interpreters, program) && script >= 0 && words[1+script] != "-c" {
		return append(namesOf(words[1+script:]), names...)
	}
	return names
}
