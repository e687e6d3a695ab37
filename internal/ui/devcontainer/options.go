package devcontainer

import (
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/build/buildflag"
)

// option is one flag of "docker build", from build.options.
type option struct{ flag, value string }

// splitOptions takes both "--flag=value" and "--flag", "value".
func splitOptions(items []value) []option {
	var options []option
	for i := 0; i < len(items); i++ {
		word := strings.TrimSpace(items[i].text())
		switch end := strings.IndexAny(word, "= "); {
		case !strings.HasPrefix(word, "-"):
			items[i].failf("expected an option of docker build, which starts with -")
		case end >= 0:
			options = append(options, option{word[:end], strings.TrimSpace(word[end+1:])})
		case i+1 < len(items) && !strings.HasPrefix(items[i+1].text(), "-"):
			i++
			options = append(options, option{word, items[i].text()})
		default:
			options = append(options, option{flag: word})
		}
	}
	return options
}

func (r *reader) readOptions(v value) {
	for _, o := range splitOptions(v.items()) {
		key := v.key + " " + o.flag
		add, hasReader := optionReaders[o.flag]
		isArgument := o.flag == "--build-arg"
		switch {
		case !hasReader && !isArgument:
			r.leaveOut(key, "harness.yaml has no key for this option.")
		case o.value == "":
			r.leaveOut(key, "It has no value.")
		case isArgument:
			r.addArgumentOption(key, o.value)
		default:
			if expanded, missing := r.expand(key, withPortableVariables(o)); missing != "" {
				r.leaveOut(key, "It needs %s, which differs between machines.", missing)
			} else {
				add(r, key, expanded)
			}
		}
	}
}

var optionReaders = map[string]func(r *reader, key, value string){
	"--add-host":      func(r *reader, _, value string) { r.Build.ExtraHosts = append(r.Build.ExtraHosts, value) },
	"--target":        func(r *reader, _, value string) { r.Build.Target = value },
	"--build-context": (*reader).addContext,
	"--network":       (*reader).setNetwork,
	"--secret":        (*reader).addSecret,
	"--ssh":           (*reader).addSSH,
}

var (
	// A file that is meant for every system writes HOME and USERPROFILE together, because only one of them is set.
	homeVariables = lazy.Regexp(`=(\$\{(localEnv|env):(HOME|USERPROFILE)\})+/`)
	agentVariable = lazy.Regexp(`=\$\{(localEnv|env):SSH_AUTH_SOCK\}$`)
)

// withPortableVariables returns an option's value, with the common variables rewritten to work on every machine.
func withPortableVariables(o option) string {
	value := strings.ReplaceAll(o.value, "="+workspaceVariable, "=.")
	switch o.flag {
	case "--secret":
		return homeVariables().ReplaceAllString(value, "=~/")
	case "--ssh":
		return homeVariables().ReplaceAllString(agentVariable().ReplaceAllString(value, ""), "=~/")
	}
	return value
}

func (r *reader) addArgumentOption(key, written string) {
	name, value, hasValue := strings.Cut(written, "=")
	if !hasValue {
		value = "${localEnv:" + name + "}"
	}
	r.addArgument(key+" "+name, name, value)
}

func (r *reader) addContext(key, written string) {
	name, source, _ := strings.Cut(written, "=")
	if name == "" || source == "" {
		r.leaveOut(key, "It does not have the form NAME=SOURCE.")
		return
	}
	if buildflag.IsDirectory(source) {
		// An editor runs docker build in the workspace, not beside devcontainer.json.
		source = r.relative(resolve(r.workspace, source))
		r.noteIfOutside("The build context "+name, source)
	}
	r.Build.Contexts[name] = source
}

func (r *reader) setNetwork(key, network string) {
	switch network {
	case "default":
	case "host":
		r.notef("The build uses the engine's own network, as %s asks.", key)
		fallthrough
	case "none":
		r.Build.Network = network
	default:
		r.leaveOut(key, "BuildKit has only the networks default, host and none.")
	}
}

func (r *reader) addSecret(key, secret string) {
	if r.canKeepPaths(key) {
		r.Build.Secrets = append(r.Build.Secrets, secret)
		r.notef("The build can read a secret of this machine, as %s asks. "+
			"Check images.agent.secrets before you build.", key)
	}
}

func (r *reader) addSSH(key, ssh string) {
	if !strings.Contains(ssh, "=") || r.canKeepPaths(key) {
		r.Build.SSH = append(r.Build.SSH, ssh)
		r.notef("The build can use your SSH keys, as %s asks. Check images.agent.ssh before you build.", key)
	}
}

// canKeepPaths reports whether the relative paths in an option would name the same files in harness.yaml.
// If they would not, it reports the option as left out.
func (r *reader) canKeepPaths(key string) bool {
	if r.workspace != r.root {
		r.leaveOut(key, "Its paths are relative to %s, and those in harness.yaml are not. Add it by hand.",
			r.relative(r.workspace))
	}
	return r.workspace == r.root
}
