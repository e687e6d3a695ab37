package kubeapi

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Resource is a kind of object, as it is written in a path and in a Role.
type Resource string

// The resources that sandboxes are made of.
const (
	Pods       Resource = "pods"
	Secrets    Resource = "secrets"
	ConfigMaps Resource = "configmaps"
)

const pageSize = 500

func (c *Client) request(verb string, resource Resource) *rest.Request {
	return c.rest.Verb(verb).Namespace(c.Namespace).Resource(string(resource))
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, resource Resource, name string, into runtime.Object) error {
	return c.send(ctx, c.request("GET", resource).Name(name), into)
}

// Create makes an object, and updates the argument with what the cluster has added.
func (c *Client) Create(ctx context.Context, resource Resource, object runtime.Object) error {
	return c.send(ctx, c.request("POST", resource).Body(object), object)
}

// Delete deletes an object at once, if it meets the preconditions. It is no error if the object is gone.
func (c *Client) Delete(ctx context.Context, resource Resource, name string, only metav1.Preconditions) error {
	options := &metav1.DeleteOptions{Preconditions: &only, GracePeriodSeconds: new(int64(0))}
	if err := c.send(ctx, c.request("DELETE", resource).Name(name).Body(options), nil); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// Change is a change to a pod's metadata. A nil annotation is removed.
type Change struct {
	// UID and ResourceVersion, where they are set, must be the pod's.
	UID             types.UID          `json:"uid,omitempty"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Labels          map[string]string  `json:"labels,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
}

// ChangePod leaves alone what the change does not name, so that two clients cannot undo each other's changes.
func (c *Client) ChangePod(ctx context.Context, name string, change Change) error {
	patch, err := json.Marshal(map[string]Change{"metadata": change})
	if err != nil {
		return err
	}
	return c.send(ctx, c.rest.Patch(types.MergePatchType).Namespace(c.Namespace).Resource(string(Pods)).Name(name).Body(patch), nil)
}

// ResizePod changes the resources of one of a pod's containers in place, and returns the pod's new generation.
func (c *Client) ResizePod(ctx context.Context, pod *corev1.Pod, container string, resources corev1.ResourceRequirements) (int64, error) {
	patch, err := json.Marshal(corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: pod.UID}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: container, Resources: resources}}},
	})
	if err != nil {
		return 0, err
	}
	var resized corev1.Pod
	request := c.rest.Patch(types.StrategicMergePatchType).Namespace(c.Namespace).Resource(string(Pods)).Name(pod.Name).SubResource("resize")
	err = c.send(ctx, request.Body(patch), &resized)
	return resized.Generation, err
}

// page is a pointer to a list of objects, such as *corev1.PodList.
type page[L any] interface {
	*L
	runtime.Object
	GetContinue() string
}

// List passes each page of the objects that a label selector selects to receive.
func List[L any, P page[L]](ctx context.Context, c *Client, resource Resource, selector string, receive func(P)) error {
	return listIn(ctx, c, c.Namespace, resource, selector, receive)
}

// ListEverywhere is List for the whole cluster.
func ListEverywhere[L any, P page[L]](ctx context.Context, c *Client, resource Resource, receive func(P)) error {
	return listIn(ctx, c, "", resource, "", receive)
}

func listIn[L any, P page[L]](ctx context.Context, c *Client, namespace string, resource Resource, selector string, receive func(P)) error {
	options := &metav1.ListOptions{LabelSelector: selector, Limit: pageSize}
	for {
		list, request := P(new(L)), c.rest.Get().NamespaceIfScoped(namespace, namespace != "").Resource(string(resource))
		if err := c.send(ctx, request.VersionedParams(options, c.parameters), list); err != nil {
			return err
		}
		receive(list)
		if options.Continue = list.GetContinue(); options.Continue == "" {
			return nil
		}
	}
}
