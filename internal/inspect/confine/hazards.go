package confine

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// hazard is a kind of thing on the host that no sandbox should have.
type hazard struct {
	name Aspect
	what string
	// places are where it is usually found. A mount of one, of a directory above one or of anything inside one exposes it.
	places []string
	// named matches the paths at which it is found elsewhere.
	named *regexp.Regexp
	// ifWritable are places that do harm only to a sandbox that can change them.
	ifWritable []string
}

func (v verifier) hazards() []hazard {
	endpoint, _ := strings.CutPrefix(v.api.DaemonHost(), "unix://")
	home, _ := os.UserHomeDir()
	return []hazard{
		{
			dockerSocket, "an engine's socket",
			[]string{
				"/run/docker.sock", "/run/docker", "/run/containerd", "/run/podman", "/run/buildkit",
				"/run/user/*/docker.sock", "/run/user/*/podman", endpoint,
			},
			regexp.MustCompile(`(docker|containerd|podman|buildkitd|crio)[^/]*\.sock(\.raw)?$|/\.(docker/(run|desktop)|colima|orbstack)$`),
			nil,
		},
		{
			sshAgent, "an ssh agent",
			[]string{
				"/tmp/ssh-*", "/run/host-services/ssh-auth.sock", "/run/user/*/keyring", "/run/user/*/gcr",
				"/run/user/*/gnupg", os.Getenv("SSH_AUTH_SOCK"),
			},
			regexp.MustCompile(`/agent\.(\d+|sock)$|ssh[^/]*\.sock(et)?$|/(open)?ssh[-_]agent$|/com\.apple\.launchd\.`),
			nil,
		},
		{
			systemSockets, "a systemd or D-Bus socket",
			[]string{"/run/systemd", "/run/dbus", "/run/user/*/bus", "/run/user/*/systemd"},
			regexp.MustCompile(`/system_bus_socket$`),
			nil,
		},
		{
			hostFiles, "the host's system or credentials",
			[]string{
				"/etc/shadow", "/etc/ssh", "/etc/sudoers", "/proc", "/sys", "/boot", "/dev/mem",
				"/root/.ssh", "/home/*/.ssh", "/Users/*/.ssh", filepath.ToSlash(home) + "/.ssh",
				v.host.DockerRootDir, "/var/lib/containerd",
			},
			regexp.MustCompile(`/\.(ssh|aws|azure|gnupg|kube|docker|config/(gcloud|gh))(/|$)|/\.(config|netrc|git-credentials|npmrc|pypirc)$`),
			[]string{"/etc", "/bin", "/sbin", "/lib*", "/usr/bin", "/usr/sbin", "/usr/lib*", "/usr/local/*bin", "/usr/local/lib", "/var/spool/cron"},
		},
	}
}

// desktopPrefix is what Docker Desktop puts before a path of the host.
var desktopPrefix = lazy.Regexp(`^(/host_mnt|/run/desktop/mnt/host/[a-z]|[A-Za-z]:)/`)

// canonical removes Docker Desktop's prefix, and follows the usual link from /var/run to /run.
func canonical(p string) string {
	p = path.Clean(desktopPrefix().ReplaceAllString(strings.ReplaceAll(p, `\`, "/"), "/"))
	if p == "/var" || strings.HasPrefix(p+"/", "/var/run/") {
		return "/run" + strings.TrimPrefix(strings.TrimPrefix(p, "/var"), "/run")
	}
	return p
}

func (h hazard) exposedBy(source string, writable bool) bool {
	places := h.places
	if writable {
		places = slices.Concat(places, h.ifWritable)
	}
	source = canonical(source)
	return h.named.MatchString(source) || slices.ContainsFunc(places, func(place string) bool {
		return path.IsAbs(place) && overlaps(canonical(place), source)
	})
}

// overlaps reports whether a path is, contains or is inside something that a pattern matches.
func overlaps(pattern, p string) bool {
	split := func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == '/' }) }
	patterns, parts := split(pattern), split(p)
	for i := range min(len(patterns), len(parts)) {
		if matched, _ := path.Match(patterns[i], parts[i]); !matched {
			return false
		}
	}
	return true
}
