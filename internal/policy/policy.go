// Package policy notices when harness.yaml gives sandboxes or builds more than it did before, and whether a sandbox
// could have made that change.
package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Policy is the settings of harness.yaml that give something to a sandbox or a build. It is stored as JSON.
// It has the names of environment variables and secrets, and never their values.
type Policy struct {
	// Project is empty if a flag or an environment variable overrides the name.
	Project string
	// Allow is nil if there is no allowlist.
	Allow                   []string
	ProxyImage, Image, User string
	// Workspace is empty in a policy that was stored before that setting existed, which means "none".
	Workspace                   string
	Env                         []string
	RoleEnv                     map[string][]string
	NanoCPUs, MemoryBytes, PIDs int64
	DiskBytes                   int64 `json:",omitempty"`
	// Cluster is the one in harness.yaml, even if a flag or an environment variable chooses another.
	Cluster string `json:",omitempty"`
	// Profile is for the sandboxes whose role is not in RoleProfiles.
	Profile      Profile
	RoleProfiles map[string]Profile
	// Keys says where each key is sent, and RoleAccess has the roles that narrow that or Allow.
	Keys       []string
	RoleAccess map[string]Access
	// Network describes the other settings of the network, each as a sentence.
	Network []string
	// Services describes each service as a sentence.
	Services []string
	// Builds lists what builds get from outside the project, each as a sentence.
	Builds []string
}

// WiderThan describes each way in which p gives more than the earlier policy did.
func (p Policy) WiderThan(old Policy) []string {
	changes := p.networkWiderThan(old)
	addIf := func(isWider bool, format string, args ...any) {
		if isWider {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	addList := func(names []string, sentence string) {
		addIf(len(names) > 0, "%s %s", sentence, strings.Join(names, ", "))
	}
	addChange := func(isWider bool, key, before, now string) {
		addIf(isWider, "%s was %s, and is now %s", key, cmp.Or(before, "not set"), cmp.Or(now, "not set"))
	}
	addLimit := func(key string, before, now int64, format func(int64) string) {
		addIf(before != 0 && now == 0, "%s was %s, and has been removed", key, format(before))
		addChange(before != 0 && now > before, key, format(before), format(now))
	}

	addList(added(old.Env, p.Env), "sandboxes.env adds")
	roles := slices.Concat(slices.Collect(maps.Keys(old.RoleEnv)), slices.Collect(maps.Keys(p.RoleEnv)))
	for _, role := range added(nil, roles) {
		addList(added(old.envFor(role), p.envFor(role)), "the role "+role+" now gets")
	}
	forAll := p.Profile.widerThan(old.Profile)
	for _, change := range forAll {
		changes = append(changes, "sandboxes."+change)
	}
	for _, role := range added(nil, slices.Concat(slices.Collect(maps.Keys(old.RoleProfiles)), slices.Collect(maps.Keys(p.RoleProfiles)))) {
		for _, change := range added(forAll, p.profileFor(role).widerThan(old.profileFor(role))) {
			changes = append(changes, "sandboxes.roles."+role+"."+change)
		}
	}
	changes = append(changes, added(old.Services, p.Services)...)
	addChange(p.Image != old.Image, "sandboxes.image", old.Image, p.Image)
	addChange(p.User != old.User, "sandboxes.user", old.User, p.User)
	addChange(p.Cluster != old.Cluster && p.Cluster != "", "cluster", old.Cluster, p.Cluster)
	leastToMost := []string{"clone", "mount"}
	addChange(slices.Index(leastToMost, p.Workspace) > slices.Index(leastToMost, old.Workspace),
		"sandboxes.workspace", old.Workspace, p.Workspace)

	addLimit("limits.cpus", old.NanoCPUs, p.NanoCPUs, func(n int64) string { return fmt.Sprint(float64(n) / 1e9) })
	addLimit("limits.memory", old.MemoryBytes, p.MemoryBytes, units.Memory)
	addLimit("limits.pids", old.PIDs, p.PIDs, func(n int64) string { return strconv.FormatInt(n, 10) })
	addLimit("limits.disk", old.DiskBytes, p.DiskBytes, units.Memory)

	addIf(p.Project != old.Project && p.Project != "" && old.Project != "",
		"project was %s, and is now %s, so the limits and rules on the engine for %[1]s no longer apply", old.Project, p.Project)

	return append(changes, added(old.Builds, p.Builds)...)
}

func (p Policy) envFor(role string) []string {
	if names, ok := p.RoleEnv[role]; ok {
		return names
	}
	return p.Env
}

// added returns the items that only now has, sorted and without duplicates.
func added(before, now []string) []string {
	before = slices.Sorted(slices.Values(before))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(now))), func(item string) bool {
		_, wasThere := slices.BinarySearch(before, item)
		return wasThere
	})
}
