package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/egress/apikey"
	"github.com/docker-harness/docker-harness/internal/inspect/confine"
)

var credentialName = lazy.Regexp(`(?i)(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$|SECRET_`)

// isCredential guesses from its name whether a variable holds a secret. The GPG_KEY in Python's images is public.
func isCredential(name string) bool { return credentialName().MatchString(name) && name != "GPG_KEY" }

func (c *checker) checkEnv(ctx context.Context) Result {
	const closeNetwork = "list the hosts that agents need under network.allow in harness.yaml, " +
		"and start sandboxes with docker harness run"
	var found warnings
	var credentials []string
	for _, name := range c.Env {
		if slices.Contains(c.keyNames(), name) {
			continue
		}
		if os.Getenv(name) == "" {
			found.add("export "+name+", or remove it from sandboxes.env", "%s is unset", name)
		} else if isCredential(name) {
			credentials = append(credentials, name)
		}
	}
	if len(credentials) > 0 && c.Allow == nil {
		found.add(closeNetwork, "new sandboxes get %s and an open network", text.ShortList(credentials))
	}
	if running, err := c.runningSandboxes(); err == nil {
		exposed := engine.Map(c.api, running, func(s containers.Sandbox) string { return c.exposedCredentials(ctx, s) })
		exposed = slices.DeleteFunc(exposed, func(description string) bool { return description == "" })
		if len(exposed) > 0 {
			found.add(closeNetwork, "credentials are in %s with an open network: %s",
				text.Count(len(exposed), "sandbox"), text.ShortList(exposed))
		}
	}
	passed := []string{"to be passed in: " + cmp.Or(strings.Join(c.Env, ", "), "nothing")}
	for _, role := range slices.Sorted(maps.Keys(c.RoleEnv)) {
		passed = append(passed, fmt.Sprintf("for role %s: %s", role, cmp.Or(strings.Join(c.RoleEnv[role], ", "), "nothing")))
	}
	result := found.warningOr(Result{Status: OK})
	result.Detail = strings.TrimPrefix(result.Detail+"; "+strings.Join(passed, "; "), "; ")
	return result
}

// exposedCredentials names a sandbox and its credentials if it could send them to any host. Otherwise it returns "".
func (c *checker) exposedCredentials(ctx context.Context, s containers.Sandbox) string {
	var credentials []string
	for _, variable := range s.Details.Config.Env {
		name, value, _ := strings.Cut(variable, "=")
		if value != "" && isCredential(name) && !apikey.IsPlaceholder(value) {
			credentials = append(credentials, name)
		}
	}
	if len(credentials) == 0 {
		return ""
	}
	reach, err := confine.ReadReach(ctx, c.api, s)
	if err == nil && len(reach.Open) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s)", s.Name, text.ShortList(credentials))
}

func (c *checker) checkConfinement(ctx context.Context) Result {
	survey, err := c.survey()
	if err != nil {
		return couldNotCheck(err)
	}
	running := slices.DeleteFunc(slices.Clone(survey.Sandboxes), func(s containers.Sandbox) bool { return !s.Running() })
	if len(running) == 0 {
		return ok("no sandbox is running")
	}
	reports := confine.Verify(ctx, c.api, survey.Host, running, confine.Options{
		Project: c.Policy.Project.Name, Allow: c.allowlists(), KeyNames: c.keyNames(), SettingsOnly: c.NoProbe,
		MayExec: engine.ExecAllowance(c.api),
	})
	// Sandboxes with the same result are listed together, so that the line stays short.
	var summaries, unconfined []string
	names := map[string][]string{}
	status := OK
	for _, r := range reports {
		summary := r.Summary()
		if names[summary] == nil {
			summaries = append(summaries, summary)
		}
		names[summary] = append(names[summary], r.Name)
		if !r.Confined() {
			unconfined = append(unconfined, r.Name)
		}
		if r.Worst() == confine.Fail {
			status = Fail
		} else if !r.Confined() && status == OK {
			status = Warn
		}
	}
	for i, summary := range summaries {
		summaries[i] = text.ShortList(names[summary]) + ": " + summary
	}
	result := status.result("%s", strings.Join(summaries, "; "))
	if c.NoProbe {
		result.Detail += " (by their settings alone)"
	} else if unchecked := slices.DeleteFunc(reports, func(r confine.Report) bool { return !r.SettingsOnly }); len(unchecked) > 0 {
		result.Detail += fmt.Sprintf(" (%d by their settings alone, since each look inside is an ssh login; verify looks at all)", len(unchecked))
	}
	if len(unconfined) > 0 {
		return result.fix("see what it can reach with: docker harness verify %s", unconfined[0])
	}
	return result
}

func (c *checker) checkApproval(ctx context.Context) Result {
	changes, err := c.UnapprovedChanges(ctx)
	switch {
	case err != nil:
		return couldNotCheck(err)
	case len(changes) > 0:
		return fail("no sandbox starts until you approve changes that a sandbox could have made: %s", strings.Join(changes, "; ")).
			fix("undo them in harness.yaml if they are not yours, or else: docker harness project approve")
	}
	return ok("no change to harness.yaml is waiting for approval")
}
