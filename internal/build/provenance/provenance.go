// Package provenance finds out where a build comes from: its git repository and commit, and its CI job.
package provenance

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Labels returns the OCI labels for the version, commit and repository, leaving out any that is not known.
// There is no label for the time of the build, so that a fully cached build keeps its digest.
func Labels(ctx context.Context, dir, version string) map[string]string {
	git := func(args ...string) string {
		out, err := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output()
		if err != nil {
			return ""
		}
		return strings.TrimSpace(string(out))
	}
	labels := map[string]string{ocispec.AnnotationVersion: version}
	revision := cmp.Or(git("rev-parse", "--verify", "HEAD"), os.Getenv("GITHUB_SHA"), os.Getenv("CI_COMMIT_SHA"))
	if revision != "" {
		labels[ocispec.AnnotationRevision] = revision
	}
	source := publicURL(cmp.Or(git("config", "--get", "remote.origin.url"), os.Getenv("CI_PROJECT_URL")))
	if source != "" {
		labels[ocispec.AnnotationSource] = source
	}
	return labels
}

// publicURL turns a git remote into a web address, without the token that CI systems put into it.
// It returns "" for a local path.
func publicURL(remote string) string {
	// git@host:path is an ssh address, but C:path is on a Windows drive.
	host, path, hasColon := strings.Cut(remote, ":")
	if hasColon && !strings.Contains(remote, "://") && len(host) > 1 {
		remote = "ssh://" + host + "/" + path
	}
	parsed, err := url.Parse(remote)
	if err != nil || parsed.Host == "" {
		return ""
	}
	public := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: strings.TrimSuffix(parsed.Path, ".git")}
	if !strings.HasPrefix(public.Scheme, "http") {
		public.Scheme, public.Host = "https", parsed.Hostname()
	}
	return public.String()
}

// Job identifies the CI job that this process runs in. It returns "" outside GitHub Actions and GitLab CI.
func Job() string {
	if run := os.Getenv("GITHUB_RUN_ID"); run != "" {
		// The jobs of a matrix have the same name, so the runner's name tells them apart.
		return strings.Join([]string{"github", run, os.Getenv("GITHUB_JOB"), os.Getenv("RUNNER_NAME")}, "/")
	}
	if job := os.Getenv("CI_JOB_ID"); job != "" {
		return "gitlab/" + job
	}
	return ""
}
