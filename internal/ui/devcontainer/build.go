package devcontainer

import (
	"os"
	"path"
	"regexp"

	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

func (r *reader) readBuild(top object) {
	build := top.take("build").object()
	defer r.leaveOutRest(build)
	// Early versions of the specification had these two at the top, and people mix the spellings.
	dockerfile := takeFirst(place{top, "dockerFile"}, place{build, "dockerfile"}, place{build, "dockerFile"}, place{top, "dockerfile"})
	if dockerfile.empty() {
		return
	}
	r.Build = &scaffold.Build{Dockerfile: r.path(dockerfile), Args: map[string]string{}, Contexts: map[string]string{}}
	if len(regularFiles(r.absolute(r.Build.Dockerfile))) == 0 {
		dockerfile.failf("there is no file %s; the path starts at the directory of %s", r.Build.Dockerfile, fileName)
	}
	r.Build.Context = path.Dir(r.Build.Dockerfile)
	if context := takeFirst(place{build, "context"}, place{top, "context"}); !context.empty() {
		r.Build.Context = r.path(context)
		if info, err := os.Stat(r.absolute(r.Build.Context)); err != nil || !info.IsDir() {
			context.failf("there is no directory %s; the path starts at the directory of %s", r.Build.Context, fileName)
		}
	}
	r.noteIfOutside("The build context", r.Build.Context)
	if target := build.take("target"); !target.empty() {
		r.Build.Target = r.required(target, target.text())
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

type place struct {
	in   object
	name string
}

// takeFirst leaves the others in their objects, so that they are listed as left out.
func takeFirst(places ...place) value {
	for _, p := range places {
		if !p.in[p.name].empty() {
			return p.in.take(p.name)
		}
	}
	return value{}
}

var argumentName = regexp.MustCompile(`^\w[\w.-]{0,254}$`)

func (r *reader) addArgument(key, name, written string) {
	if !argumentName.MatchString(name) {
		r.leaveOut(key, "This is not a name that a build argument can have.")
		return
	}
	expanded, missing := r.expand(key, written)
	if missing != "" {
		r.leaveOut(key, "It needs %s, which differs between machines. To set it: docker harness images build --build-arg %s=VALUE", missing, name)
		return
	}
	r.Build.Args[name] = expanded
}
