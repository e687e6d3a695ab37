package devcontainer

import (
	"fmt"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Omission is a setting that is not copied to harness.yaml. Its value is not included, because that could be a secret.
type Omission struct {
	Key string
	// Advice says why it is left out, or what to do instead. It may be empty.
	Advice string
}

func byKey(a, b Omission) int { return strings.Compare(a.Key, b.Key) }

func (r *reader) leaveOut(key, format string, args ...any) {
	r.LeftOut = append(r.LeftOut, Omission{key, fmt.Sprintf(format, args...)})
}

func (r *reader) leaveOutRest(rest object) {
	for _, name := range rest.names() {
		v := rest[name]
		switch {
		case v.empty(), v.key == "name", v.key == "$schema":
		case v.key == "features" && v.isObject():
			features := text.ShortList(v.object().names())
			r.leaveOut(v.key, "The image will not have %s. Install what you need in a Dockerfile.", features)
		default:
			r.leaveOut(v.key, "%s", adviceFor(v.key))
		}
	}
}

func adviceFor(key string) string {
	switch key {
	case "onCreateCommand", "updateContentCommand", "postCreateCommand", "postStartCommand", "postAttachCommand":
		return "It is not run. Move it into a Dockerfile, or run it in the sandbox."
	case "initializeCommand":
		return "It is not run. If the build needs what it makes, run it yourself first."
	case "mounts", "workspaceMount":
		return "Mount what a sandbox needs with: docker harness run -v"
	case "workspaceFolder":
		return "Choose the directory with: docker harness run -v .:DIR -w DIR"
	case "containerEnv", "remoteEnv":
		return "Use ENV in a Dockerfile, or list environment variables of this machine in sandboxes.env."
	case "runArgs":
		return `See "docker harness run --help" for the options that a sandbox takes.`
	case "privileged", "capAdd", "securityOpt":
		return "It would weaken the sandbox."
	case "hostRequirements":
		return "To limit a sandbox's CPUs and memory, set limits."
	case "build.cacheFrom":
		return "Use: docker harness images build --cache-from"
	case "customizations", "extensions", "settings":
		return "Only editors use it."
	case "image":
		return "The Dockerfile is used instead."
	case "containerUser":
		return "A sandbox has one user, which comes from remoteUser."
	}
	return ""
}
