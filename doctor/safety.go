package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/inspect/confine"
)

var credentialName = regexp.MustCompile(`(?i)(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$|SECRET_`)

// isCredential goes by the name. Python's images have a GPG_KEY, which is public.
func isCredential(name string) bool { return credentialName.MatchString(name) && name != "GPG_KEY" }

func (e *exam) checkEnv(ctx context.Context) Result {
	const closeNetwork = "list the hosts that agents need under network.allow in harness.yaml, and start sandboxes with docker harness run"
	var found findings
	var credentials []string
	for _, name := range e.Env {
		if os.Getenv(name) == "" {
			found.add("export "+name+", or take it out of sandboxes.env", "%s is unset", name)
		} else if isCredential(name) {
			credentials = append(credentials, name)
		}
	}
	if len(credentials) > 0 && e.Allow == nil {
		found.add(closeNetwork, "new sandboxes get %s and an open network", text.Some(credentials))
	}
	if running, err := e.running(); err == nil {
		exposed := slices.DeleteFunc(engine.Map(e.api, running, func(s containers.Sandbox) string { return e.exposure(ctx, s) }), func(s string) bool { return s == "" })
		if len(exposed) > 0 {
			found.add(closeNetwork, "credentials are in %s with an open network: %s", text.Count(len(exposed), "sandbox"), text.Some(exposed))
		}
	}
	passed := []string{"to be passed in: " + cmp.Or(strings.Join(e.Env, ", "), "nothing")}
	for _, role := range slices.Sorted(maps.Keys(e.RoleEnv)) {
		passed = append(passed, fmt.Sprintf("for role %s: %s", role, cmp.Or(strings.Join(e.RoleEnv[role], ", "), "nothing")))
	}
	result := found.or(Result{Status: OK})
	result.Detail = strings.TrimPrefix(result.Detail+"; "+strings.Join(passed, "; "), "; ")
	return result
}

// exposure names a sandbox with its credentials, if it could send them anywhere.
func (e *exam) exposure(ctx context.Context, s containers.Sandbox) string {
	var credentials []string
	for _, variable := range s.Details.Config.Env {
		if name, value, _ := strings.Cut(variable, "="); value != "" && isCredential(name) {
			credentials = append(credentials, name)
		}
	}
	if len(credentials) == 0 {
		return ""
	}
	if reach, err := confine.ReadReach(ctx, e.api, s); err == nil && len(reach.Open) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s)", s.Name, text.Some(credentials))
}

func (e *exam) checkConfinement(ctx context.Context) Result {
	survey, err := e.survey()
	if err != nil {
		return unreadable(err)
	}
	running := slices.DeleteFunc(slices.Clone(survey.Sandboxes), func(s containers.Sandbox) bool { return !s.Running() })
	if len(running) == 0 {
		return ok("no sandbox is running")
	}
	reports := confine.Verify(ctx, e.api, survey.Host, running, confine.Options{Project: e.Policy.Project.Name, Allow: e.allowList(), SettingsOnly: e.NoProbe})
	// Sandboxes with the same result share a clause, so that a hundred still fit in a line.
	var summaries, loose []string
	names := map[string][]string{}
	status := OK
	for _, r := range reports {
		if names[r.Summary()] = append(names[r.Summary()], r.Name); len(names[r.Summary()]) == 1 {
			summaries = append(summaries, r.Summary())
		}
		if !r.Confined() {
			loose = append(loose, r.Name)
		}
		if r.Worst() == confine.Fail {
			status = Fail
		} else if !r.Confined() && status == OK {
			status = Warn
		}
	}
	for i, summary := range summaries {
		summaries[i] = text.Some(names[summary]) + ": " + summary
	}
	result := status.saying("%s", strings.Join(summaries, "; "))
	if e.NoProbe {
		result.Detail += " (by their settings alone)"
	}
	if len(loose) > 0 {
		return result.fix("see what it can reach with: docker harness verify %s", loose[0])
	}
	return result
}
