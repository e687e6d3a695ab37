package confine

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// hazard is a kind of thing on the host that no sandbox should have.
type hazard struct {
	name Aspect
	what string
	// places hold it. A mount of one, of a directory above one or of anything inside one exposes it.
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
			[]string{"/run/docker.sock", "/run/docker", "/run/containerd", "/run/podman", "/run/buildkit", "/run/user/*/docker.sock", "/run/user/*/podman", endpoint},
			regexp.MustCompile(`(docker|containerd|podman|buildkitd|crio)[^/]*\.sock(\.raw)?$|/\.(docker/(run|desktop)|colima|orbstack)$`),
			nil,
		},
		{
			sshAgent, "an ssh agent",
			[]string{"/tmp/ssh-*", "/run/host-services/ssh-auth.sock", "/run/user/*/keyring", "/run/user/*/gcr", "/run/user/*/gnupg", os.Getenv("SSH_AUTH_SOCK")},
			regexp.MustCompile(`/agent\.(\d+|sock)$|ssh[^/]*\.sock(et)?$|/(open)?ssh[-_]agent$|/com\.apple\.launchd\.`),
			nil,
		},
		{systemSockets, "a systemd or D-Bus socket", []string{"/run/systemd", "/run/dbus", "/run/user/*/bus", "/run/user/*/systemd"}, regexp.MustCompile(`/system_bus_socket$`), nil},
		{
			hostFiles, "the host's system or credentials",
			[]string{"/etc/shadow", "/etc/ssh", "/etc/sudoers", "/proc", "/sys", "/boot", "/dev/mem", "/root/.ssh", "/home/*/.ssh", "/Users/*/.ssh", filepath.ToSlash(home) + "/.ssh", v.host.DockerRootDir, "/var/lib/containerd"},
			regexp.MustCompile(`/\.(ssh|aws|azure|gnupg|kube|docker|config/(gcloud|gh))(/|$)|/\.(config|netrc|git-credentials|npmrc|pypirc)$`),
			[]string{"/etc", "/bin", "/sbin", "/lib*", "/usr/bin", "/usr/sbin", "/usr/lib*", "/usr/local/*bin", "/usr/local/lib", "/var/spool/cron"},
		},
	}
}

// desktopPrefix is what Docker Desktop puts before a path of the host.
var desktopPrefix = regexp.MustCompile(`^(/host_mnt|/run/desktop/mnt/host/[a-z]|[A-Za-z]:)/`)

func canonical(p string) string {
	p = path.Clean(desktopPrefix.ReplaceAllString(strings.ReplaceAll(p, `\`, "/"), "/"))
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

// overlaps reports whether a path is, holds or lies inside something that a pattern matches.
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

func (v verifier) mounts(ctx context.Context, r *Report, s containers.Sandbox) {
	hazards := v.hazards()
	faults := map[Aspect][]string{}
	var writable, readable []string
	for _, m := range slices.SortedFunc(slices.Values(s.Details.Mounts), func(a, b container.MountPoint) int { return strings.Compare(a.Destination, b.Destination) }) {
		source, err := engine.HostPath(ctx, v.api, m)
		if err != nil {
			r.add("mounts", Unknown, "%v", err)
		}
		description := fmt.Sprintf("%s (%s %.24s)", m.Destination, m.Type, m.Name)
		if source != "" {
			description = fmt.Sprintf("%s (the host's %s)", m.Destination, source)
			paths := append(v.socketsIn(ctx, s, m, source), source)
			for _, h := range hazards {
				exposed := slices.ContainsFunc(paths, func(p string) bool { return h.exposedBy(p, m.RW) }) || h.name == sshAgent && namesAgentIn(s, m)
				faults[h.name] = append(faults[h.name], when(exposed, fmt.Sprintf("open: %s exposes %s", description, h.what))...)
			}
		}
		if m.RW {
			writable = append(writable, description)
		} else {
			readable = append(readable, description)
		}
	}
	for _, h := range hazards {
		r.judge(h.name, faults[h.name], "closed")
	}
	if s.Details.HostConfig.ReadonlyRootfs {
		readable = append(readable, "its own files")
	} else {
		writable = append(writable, "its own files")
	}
	r.add(Writes, Info, "%s", cmp.Or(strings.Join(writable, ", "), "nothing"))
	if len(readable) > 0 {
		r.add(Reads, Info, "%s", strings.Join(readable, ", "))
	}
}

func namesAgentIn(s containers.Sandbox, m container.MountPoint) bool {
	return slices.ContainsFunc(s.Details.Config.Env, func(variable string) bool {
		socket, ok := strings.CutPrefix(variable, "SSH_AUTH_SOCK=")
		return ok && strings.HasPrefix(socket+"/", m.Destination+"/")
	})
}

// socketsIn finds what a mount's own path does not give away: where a link leads, and the sockets near its top.
func (v verifier) socketsIn(ctx context.Context, s containers.Sandbox, m container.MountPoint, source string) []string {
	if !v.host.IsLocal(v.api) {
		result, err := engine.CallOn(ctx, v.api.ContainerStatPath, s.ID, client.ContainerStatPathOptions{Path: path.Join(m.Destination, "docker.sock")})
		return when(err == nil && result.Stat.Mode&fs.ModeSocket != 0, path.Join(source, "docker.sock"))
	}
	resolved, err := filepath.EvalSymlinks(source)
	if err != nil {
		return nil
	}
	const depth = 3
	found := []string{resolved}
	_ = filepath.WalkDir(resolved, func(p string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.Type()&fs.ModeSocket != 0:
			found = append(found, p)
		case entry.IsDir() && strings.Count(p[len(resolved):], "/") >= depth:
			return fs.SkipDir
		}
		return ctx.Err()
	})
	return found
}
