package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/kubeapi"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/supervisor"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/sandbox"
)

func (b *Backend) eachPod(ctx context.Context, selector string, receive func(*corev1.Pod)) error {
	return b.unreachable(kubeapi.List(ctx, b.api, kubeapi.Pods, selector, func(page *corev1.PodList) {
		for i := range page.Items {
			b.remember(&page.Items[i])
			receive(&page.Items[i])
		}
	}))
}

// ofProject selects the pods and the Secrets of a project's sandboxes, or those of every project.
func ofProject(project string) string {
	if project == "" {
		return labelID
	}
	return labelID + "," + sandbox.LabelProject + "=" + labelValue(project)
}

// List implements backend.Backend. It reads pods and Secrets in pages, and sends no request for any one of them.
func (b *Backend) List(ctx context.Context, query backend.Query) (backend.Survey, error) {
	if query.Idle != nil {
		return backend.Survey{}, failure.New(errors.ErrUnsupported, "--idle needs a Docker engine, which can tell whether a sandbox uses CPU time")
	}
	selector := ofProject(query.Project)
	switch {
	case len(query.Names) == 1 && isID(query.Names[0]):
		// A watch asks for each sandbox that starts, and must not read thousands each time.
		selector = labelID + "=" + query.Names[0]
	case query.Others || len(query.Names) > 0:
		selector = ofProject("")
	case query.Run != "":
		selector += "," + sandbox.LabelRun + "=" + labelValue(query.Run)
	}
	var (
		all          []backend.Sandbox
		projectMarks marks.Set
		variables    = map[string][]string{}
		group        errgroup.Group
	)
	group.Go(func() (err error) { projectMarks, err = b.marksInConfigMaps(ctx, query.MarkFilter()); return err })
	group.Go(func() error {
		return b.eachPod(ctx, selector, func(pod *corev1.Pod) { all = append(all, describe(pod, b.api.Now())) })
	})
	group.Go(func() error {
		return b.unreachable(kubeapi.List(ctx, b.api, kubeapi.Secrets, selector, func(page *corev1.SecretList) {
			for _, secret := range page.Items {
				variables[secret.Name] = variablesIn(secret)
			}
		}))
	})
	if err := group.Wait(); err != nil {
		return backend.Survey{}, err
	}

	survey := backend.Survey{Host: b.host(), Marks: marks.Index{"": projectMarks}}
	for _, s := range all {
		if set := passing(s.Marks, query.MarkFilter()); len(set) > 0 {
			survey.Marks[s.ID] = set
		}
	}
	var err error
	if survey.Sandboxes, err = query.Choose(all, nil); err != nil {
		return backend.Survey{}, err
	}
	for i := range survey.Sandboxes {
		s := &survey.Sandboxes[i]
		s.SetEnv(variables[secretName(s.ID, sandboxContainer)])
		s.SetMarks(s.Marks, survey.Host.Now())
		s.Outdated = isOutdated(s.Image, query.CurrentImages)
		if s.BelongsTo(query.Project) && query.OnlyMarks == "" {
			b.readLastOutput(ctx, s)
		}
	}
	if len(query.Names) == 0 {
		slices.SortFunc(survey.Sandboxes, func(a, b backend.Sandbox) int { return query.Compare(a.Facts(), b.Facts()) })
	}
	return survey, context.Cause(ctx)
}

// isOutdated reports whether the project now uses another tag of the image.
func isOutdated(reference string, current []string) bool {
	repository := reference[:strings.LastIndex(reference, ":")+1]
	return repository != "" && !slices.Contains(current, reference) && slices.ContainsFunc(current, func(other string) bool {
		return other[:strings.LastIndex(other, ":")+1] == repository
	})
}

func variablesIn(secret corev1.Secret) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(secret.Data)) {
		env = append(env, name+"="+string(secret.Data[name]))
	}
	return env
}

// Find implements backend.Backend.
func (b *Backend) Find(ctx context.Context, project, name string) (backend.Sandbox, error) {
	if isID(name) {
		if s, err := b.Inspect(ctx, backend.Sandbox{Sandbox: sandbox.Sandbox{ID: name}}, backend.InspectOptions{}); err == nil {
			return s, nil
		}
	}
	pod := &corev1.Pod{}
	if len(validation.IsDNS1123Subdomain(name)) == 0 && b.api.Get(ctx, kubeapi.Pods, name, pod) == nil && pod.Labels[labelID] != "" {
		b.remember(pod)
		return b.inspectPod(ctx, pod, backend.Sandbox{}), nil
	}
	query := backend.Query{Project: project, Names: []string{name}}
	survey, err := b.List(ctx, query)
	if err != nil || len(survey.Sandboxes) == 0 {
		return backend.Sandbox{}, cmp.Or(err, query.NothingFound())
	}
	return survey.Sandboxes[0], nil
}

// Inspect implements backend.Backend. It reads the marks too, since they are part of the pod. It measures no sizes.
func (b *Backend) Inspect(ctx context.Context, s backend.Sandbox, options backend.InspectOptions) (backend.Sandbox, error) {
	pod, err := b.pod(ctx, s.ID)
	if err != nil {
		return s, err
	}
	now := b.inspectPod(ctx, pod, s)
	// The plugin's own removals are immediate. This one is someone else's, and the files are as good as gone.
	if now.BeingRemoved() {
		return s, sandbox.ErrGone
	}
	now.Outdated, now.LastOutput = s.Outdated, s.LastOutput
	if options.Setup && now.Running() {
		// The end of the command kills this too, and the next inspection then has the answer.
		code, err := b.api.Exec(ctx, pod.Name, sandboxContainer, supervisor.IsSetUp(), noStreams)
		if err != nil {
			return now, err
		}
		now.SetUp = code == 0
	}
	if options.LastOutput {
		b.readLastOutput(ctx, &now)
	}
	return now, nil
}

// inspectPod reads the sandbox's Secret, which never changes, unless an earlier reading has its variables.
func (b *Backend) inspectPod(ctx context.Context, pod *corev1.Pod, earlier backend.Sandbox) backend.Sandbox {
	s, env := describe(pod, b.api.Now()), earlier.Env
	if len(env) == 0 && len(containerOf(pod).EnvFrom) > 0 {
		var secret corev1.Secret
		if err := b.api.Get(ctx, kubeapi.Secrets, secretName(s.ID, sandboxContainer), &secret); err != nil && !apierrors.IsNotFound(err) {
			s.Unreadable = fmt.Errorf("reading its variables: %w", err)
		}
		env = variablesIn(secret)
	}
	s.SetEnv(env)
	s.SetMarks(s.Marks, b.api.Now())
	return s
}
