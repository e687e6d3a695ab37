package devcontainer

import (
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

var (
	userSyntax = lazy.Regexp(`^\w[\w.-]*(:\w[\w.-]*)?$`)
	// fixedUser matches root and numbers, whose IDs a dev container never changes.
	fixedUser = lazy.Regexp(`^(root|\d+)(:|$)`)
	// hostUser matches the variables that contain the name of whoever opens the dev container.
	hostUser = lazy.Regexp(`\$\{(localEnv|env):(USER|USERNAME|LOGNAME)[:}]`)
)

// readUser prefers remoteUser, because that is who runs the commands in a dev container.
func (r *reader) readUser(top object) {
	v := takeFirst(member{top, "remoteUser"}, member{top, "containerUser"})
	if v.empty() {
		return
	}
	if top["containerUser"].text() == v.text() {
		top.take("containerUser")
	}
	keepsID := top.take("updateRemoteUserUID").text() == "false"
	if hostUser().MatchString(v.text()) {
		r.User = scaffold.HostUser
		r.notef("%s is whoever opens the dev container, so sandboxes.user is host.", v.key)
		return
	}
	user, missing := r.expand(v.key, v.text())
	switch {
	case missing != "":
		r.leaveOut(v.key, "It needs %s, which differs between machines. Set sandboxes.user.", missing)
	case !userSyntax().MatchString(user):
		r.leaveOut(v.key, "This is not a user's name or ID. Set sandboxes.user.")
	case keepsID || fixedUser().MatchString(user):
		r.User = user
	default:
		r.User = scaffold.HostUser
		r.notef("A dev container gives %s your user ID, so sandboxes.user is host. "+
			"If programs need that user's name or home, set it to %[1]s.", user)
	}
}
