package kubeapi

import (
	"context"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// Version is the API server's, as in "v1.34.3".
func (c *Client) Version(ctx context.Context) (string, error) {
	answer, err := sendJSON[struct{ GitVersion string }](ctx, c.rest.Get().AbsPath("/version"))
	return answer.GitVersion, err
}

// LacksNamespace tries to create an object without storing it, because reading a namespace takes a permission outside it.
func (c *Client) LacksNamespace(ctx context.Context) bool {
	trial := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "harness-"}}
	return apierrors.IsNotFound(c.send(ctx, c.request("POST", ConfigMaps).Param("dryRun", metav1.DryRunAll).Body(trial), nil))
}

// IsAllowed asks whether this user has a permission in the namespace. It is written as in "create pods/exec".
func (c *Client) IsAllowed(ctx context.Context, permission string) (bool, error) {
	verb, path, _ := strings.Cut(permission, " ")
	resource, subresource, _ := strings.Cut(path, "/")
	attributes := map[string]string{"namespace": c.Namespace, "verb": verb, "resource": resource, "subresource": subresource}
	review, err := json.Marshal(map[string]map[string]map[string]string{"spec": {"resourceAttributes": attributes}})
	if err != nil {
		return false, err
	}
	request := c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").SetHeader("Content-Type", runtime.ContentTypeJSON)
	answer, err := sendJSON[struct{ Status struct{ Allowed bool } }](ctx, request.Body(review))
	return answer.Status.Allowed, err
}

// sendJSON is for the few answers whose types are in other API groups.
func sendJSON[T any](ctx context.Context, request *rest.Request) (answer T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := request.SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer, err
}
