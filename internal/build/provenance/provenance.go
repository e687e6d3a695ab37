// Package provenance says where an image's source came from, in OCI labels.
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

// Labels leaves out what is not known. It has no time, so that a cached build keeps its digest.
func Labels(ctx context.Context, dir, version string) map[string]string {
	git := func(args ...string) string {
		out, err := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output()
		if err != nil {
			return ""
		}
		return strings.TrimSpace(string(out))
	}
	labels := map[string]string{ocispec.AnnotationVersion: version}
	if revision := cmp.Or(git("rev-parse", "--verify", "HEAD"), os.Getenv("GITHUB_SHA"), os.Getenv("CI_COMMIT_SHA")); revision != "" {
		labels[ocispec.AnnotationRevision] = revision
	}
	if source := publicURL(cmp.Or(git("config", "--get", "remote.origin.url"), os.Getenv("CI_PROJECT_URL"))); source != "" {
		labels[ocispec.AnnotationSource] = source
	}
	return labels
}

// publicURL drops the token that CI systems put in a remote's URL. A local path gives nothing.
func publicURL(remote string) string {
	if host, path, scp := strings.Cut(remote, ":"); scp && !strings.Contains(remote, "://") && len(host) > 1 {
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

// Job names the CI job that this process is a step of, if it is one.
func Job() string {
	if run := os.Getenv("GITHUB_RUN_ID"); run != "" {
		// The jobs of a matrix share a name, but not a runner.
		return strings.Join([]string{"github", run, os.Getenv("GITHUB_JOB"), os.Getenv("RUNNER_NAME")}, "/")
	}
	if job := os.Getenv("CI_JOB_ID"); job != "" {
		return "gitlab/" + job
	}
	return ""
}
