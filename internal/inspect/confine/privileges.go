package confine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// dangerous maps the capabilities that lead out of a container, or act on the whole host, to their bits.
var dangerous = map[string]uint{
	"DAC_READ_SEARCH": 2, "NET_ADMIN": 12, "SYS_MODULE": 16, "SYS_RAWIO": 17, "SYS_PTRACE": 19, "SYS_ADMIN": 21,
	"SYS_BOOT": 22, "SYS_TIME": 25, "AUDIT_CONTROL": 30, "MAC_OVERRIDE": 32, "MAC_ADMIN": 33, "SYSLOG": 34, "PERFMON": 38, "BPF": 39,
}

func dangerousIn(mask uint64) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(dangerous)), func(name string) bool { return mask>>dangerous[name]&1 == 0 })
}

var harmlessDevice = lazy.Regexp(`^/dev/(null|zero|full|u?random|dri(/.*)?|nvidia[^/]*)$`)

// when returns a list that contains the fault if the condition is true, and is otherwise empty.
func when(condition bool, fault string) []string {
	if condition {
		return []string{fault}
	}
	return nil
}

func (v verifier) privileges(ctx context.Context, r *Report, s containers.Sandbox) {
	settings := s.Details.HostConfig
	unlisted, unlistedErr := v.readUnlisted(ctx, s)
	r.judge("privileged", when(settings.Privileged, "it is privileged, which gives it full access to the host"), "no")

	shared := slices.Concat(
		when(settings.PidMode.IsHost(), "it shares the host's PID namespace"),
		when(settings.NetworkMode.IsHost(), "it shares the host's network namespace"),
		when(settings.IpcMode.IsHost() || unlisted.hostIPC, "it shares the host's IPC namespace"),
		when(settings.UsernsMode.IsHost(), "it shares the host's user namespace"),
	)
	switch {
	case len(shared) == 0 && (settings.PidMode.IsContainer() || settings.IpcMode.IsContainer()):
		r.add("namespaces", Unknown, "it shares another container's PID or IPC namespace")
	case len(shared) == 0 && unlistedErr != nil:
		r.add("namespaces", Unknown, "%v", unlistedErr)
	default:
		r.judge("namespaces", shared, "none is the host's")
	}

	var capabilities []string
	for _, added := range settings.CapAdd {
		name := strings.TrimPrefix(strings.ToUpper(added), "CAP_")
		_, bad := dangerous[name]
		capabilities = append(capabilities, when(bad || name == "ALL", "it has "+name)...)
	}
	if len(capabilities) == 0 && len(settings.CapAdd) > 0 {
		r.add("capabilities", Warn, "it has %s, but none that is known to lead out of it", strings.Join(settings.CapAdd, ", "))
	} else {
		r.judge("capabilities", capabilities, "none that is dangerous is added")
	}

	devices := when(len(settings.DeviceCgroupRules) > 0, "a device rule lets it open "+strings.Join(settings.DeviceCgroupRules, ", "))
	for _, device := range settings.Devices {
		devices = append(devices, when(!harmlessDevice().MatchString(device.PathOnHost), "it has the host's "+device.PathOnHost)...)
	}
	r.judge("devices", devices, "none that is dangerous is added")

	v.profiles(r, s)
	// On Docker, an empty list is the only trace of --security-opt systempaths=unconfined.
	if settings.ReadonlyPaths != nil && len(settings.ReadonlyPaths) == 0 || securityOption(settings, "unmask") != "" || unlisted.openProc {
		r.add("system-paths", Fail, "the kernel's settings in /proc are not protected")
	} else if unlistedErr != nil {
		r.add("system-paths", Unknown, "%v", unlistedErr)
	}
	loosenedOptions(r, s)
	user, _, _ := strings.Cut(s.Details.Config.User, ":")
	if strings.Trim(user, "0") == "" || user == "root" {
		r.add("user", Warn, "it runs as root inside the container")
	} else {
		r.add("user", OK, "it runs as %s", user)
	}
}

func (v verifier) profiles(r *Report, s containers.Sandbox) {
	settings := s.Details.HostConfig
	option := func(key string) string { return securityOption(settings, key) }
	engineHas := func(name string) bool {
		return slices.ContainsFunc(v.host.SecurityOptions, func(o string) bool {
			return strings.HasPrefix(o, "name="+name) && !strings.HasSuffix(o, "profile=unconfined")
		})
	}
	noSeccomp := option("seccomp") == "unconfined" || option("seccomp") == "" && !engineHas("seccomp")
	switch {
	case !settings.Privileged && strings.HasPrefix(option("seccomp"), "{"):
		r.add("seccomp", Warn, "it has a profile of its own, which may allow more than Docker's")
	case !settings.Privileged && !noSeccomp && s.IsolatedBy != "":
		r.add("seccomp", Info, "its runtime %s decides whether Docker's profile applies", s.IsolatedBy)
	default:
		r.judge("seccomp", when(settings.Privileged || noSeccomp, "it is turned off"), "on")
	}
	switch {
	case settings.Privileged || option("apparmor") == "unconfined":
		r.add("apparmor", Fail, "it is turned off")
	case engineHas("apparmor"):
		r.add("apparmor", OK, "on")
	default:
		r.add("apparmor", Info, "the engine does not support AppArmor")
	}
}
