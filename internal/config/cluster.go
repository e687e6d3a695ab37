package config

import (
	"errors"
	"regexp"
	"strings"
)

// Cluster is the place in Kubernetes where a project's sandboxes run. An empty field stands for what is current in the kubeconfig.
type Cluster struct {
	// Context may end with a slash and a namespace. Only the kubeconfig can tell, since a context's own name may have slashes.
	Context   string
	Namespace string
}

// NoCluster is the override that chooses the Docker engine, whatever the file says.
const NoCluster = "none"

func (c *Cluster) String() string {
	switch {
	case c == nil:
		return NoCluster
	case c.Namespace != "":
		return c.Context + "/" + c.Namespace
	case c.Context == "":
		return "the current context"
	}
	return c.Context
}

// ParseCluster reads CONTEXT[/NAMESPACE], or NoCluster.
func ParseCluster(written string) (string, error) {
	if written = strings.TrimSpace(written); written == "" {
		return "", errors.New(`the value is empty: write CONTEXT, CONTEXT/NAMESPACE, or "none" for the Docker engine`)
	}
	return written, nil
}

func parseNamespace(written string) (string, error) {
	if !regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`).MatchString(written) {
		return "", errors.New("the name of a namespace has at most 63 lowercase letters, digits and hyphens")
	}
	return written, nil
}

func (r reader) readCluster(v value) {
	if !v.isMapping() {
		v.failf("expected context or namespace, as in {context: prod, namespace: agents}")
	}
	r.Cluster = &Cluster{}
	v.readKeys(keys{"context": into(&r.Cluster.Context, ParseCluster), "namespace": into(&r.Cluster.Namespace, parseNamespace)})
}

func (c *Config) overrideCluster(override Override) error {
	var written string
	c.ClusterInFile = c.Cluster
	if err := c.override("cluster", &written, override, ParseCluster); err != nil || written == "" {
		return err
	}
	if c.Cluster = (&Cluster{Context: written}); written == NoCluster {
		c.Cluster = nil
	}
	return nil
}
