package devcontainer

import (
	"os"
	"path"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

func (r *reader) readBuild(top object) {
	build := top.take("build").object()
	defer r.leaveOutRest(build)
	// Early versions of the specification had dockerFile and context at the top level, and people mix the spellings.
	dockerfile := takeFirst(
		member{top, "dockerFile"}, member{build, "dockerfile"}, member{build, "dockerFile"}, member{top, "dockerfile"})
	if dockerfile.empty() {
		return
	}
	r.Build = &scaffold.Build{Dockerfile: r.path(dockerfile), Args: map[string]string{}, Contexts: map[string]string{}}
	if len(regularFiles(r.absolute(r.Build.Dockerfile))) == 0 {
		dockerfile.failf("there is no file %s; the path is relative to the directory of %s",
			r.Build.Dockerfile, fileName)
	}
	r.Build.Context = path.Dir(r.Build.Dockerfile)
	if context := takeFirst(member{build, "context"}, member{top, "context"}); !context.empty() {
		r.Build.Context = r.path(context)
		if info, err := os.Stat(r.absolute(r.Build.Context)); err != nil || !info.IsDir() {
			context.failf("there is no directory %s; the path is relative to the directory of %s",
				r.Build.Context, fileName)
		}
	}
	r.noteIfOutside("The build context", r.Build.Context)
	if target := build.take("target"); !target.empty() {
		r.Build.Target = r.expandRequired(target, target.text())
	}
	args := build.take("args").object()
	for _, name := range args.names() {
		if arg := args[name]; arg.present() {
			r.addArgument(arg.key, name, arg.text())
		} else {
			r.leaveOut(arg.key, "It has no value.")
		}
	}
	r.readOptions(build.take("options"))
}

// member is a key that an object may have.
type member struct {
	in   object
	name string
}

// takeFirst takes the first member that has a value. The others stay in their objects, and are reported as left out.
func takeFirst(members ...member) value {
	for _, m := range members {
		if !m.in[m.name].empty() {
			return m.in.take(m.name)
		}
	}
	return value{}
}

// The length is checked apart, because a counted repetition takes a millisecond to compile at the start of every command.
const maxArgumentName = 255

var argumentName = lazy.Regexp(`^\w[\w.-]*$`)

func (r *reader) addArgument(key, name, written string) {
	if len(name) > maxArgumentName || !argumentName().MatchString(name) {
		r.leaveOut(key, "This is not a valid name for a build argument.")
		return
	}
	expanded, missing := r.expand(key, written)
	if missing != "" {
		r.leaveOut(key, "It needs %s, which differs between machines. "+
			"To set it: docker harness images build --build-arg %s=VALUE", missing, name)
		return
	}
	r.Build.Args[name] = expanded
}
