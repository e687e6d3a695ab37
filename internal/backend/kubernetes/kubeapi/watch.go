package kubeapi

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/docker-harness/docker-harness/internal/base/parallel"
)

// watchSeconds ends each watch after a while, so that a connection which has died in silence is noticed.
const watchSeconds int64 = 300

// AwaitPod passes a pod to isDone now and after each change, until that reports true or fails.
// It goes on when the API server is restarted. If the pod is gone, the error is one that apierrors.IsNotFound accepts.
func (c *Client) AwaitPod(ctx context.Context, name string, isDone func(*corev1.Pod) (bool, error)) error {
	for lastAnswer, hasWatched := time.Now(), false; ; {
		pod := &corev1.Pod{}
		err := c.Get(ctx, Pods, name, pod)
		if err == nil {
			if done, err := isDone(pod); done || err != nil {
				return err
			}
			// An API server that has just started forbids everything, until it has read the Roles.
			done, err := c.watchPod(ctx, pod, isDone)
			if done || err != nil && (!hasWatched || !apierrors.IsForbidden(err)) {
				return err
			}
			lastAnswer, hasWatched = time.Now(), true
		} else if apierrors.IsNotFound(err) || time.Since(lastAnswer) > longestOutage {
			return err
		}
		if err := parallel.Sleep(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}

// longestOutage is how long a wait goes on without any answer from the cluster.
const longestOutage = 2 * time.Minute

// watchPod returns false without an error if the watch has ended, so that the pod must be read again.
func (c *Client) watchPod(ctx context.Context, from *corev1.Pod, isDone func(*corev1.Pod) (bool, error)) (bool, error) {
	options := &metav1.ListOptions{
		Watch: true, FieldSelector: "metadata.name=" + from.Name, ResourceVersion: from.ResourceVersion, TimeoutSeconds: new(watchSeconds),
	}
	watcher, err := c.request("GET", Pods).VersionedParams(options, c.parameters).Watch(ctx)
	if apierrors.IsForbidden(err) {
		return false, err
	}
	if err != nil {
		return false, context.Cause(ctx)
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		pod, isPod := event.Object.(*corev1.Pod)
		if !isPod || event.Type == watch.Deleted {
			break
		}
		if done, err := isDone(pod); done || err != nil {
			return done, err
		}
	}
	return false, nil
}

// LatestVersion is the point in the cluster's history from which WatchPods misses nothing.
func (c *Client) LatestVersion(ctx context.Context) (string, error) {
	var list corev1.PodList
	err := c.send(ctx, c.request("GET", Pods).VersionedParams(&metav1.ListOptions{Limit: 1}, c.parameters), &list)
	return list.ResourceVersion, err
}

// WatchPods passes on each change after a version, until the cluster ends the watch. It returns the version to go on from,
// which is empty if the cluster has forgotten the changes since then.
func (c *Client) WatchPods(ctx context.Context, selector, version string, changed func(pod *corev1.Pod, isGone bool)) (string, error) {
	options := &metav1.ListOptions{
		Watch: true, LabelSelector: selector, ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(watchSeconds),
	}
	watcher, err := c.request("GET", Pods).VersionedParams(options, c.parameters).Watch(ctx)
	if err != nil {
		return "", err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		pod, isPod := event.Object.(*corev1.Pod)
		if !isPod {
			return "", nil
		}
		if version = pod.ResourceVersion; event.Type != watch.Bookmark {
			changed(pod, event.Type == watch.Deleted)
		}
	}
	return version, nil
}
