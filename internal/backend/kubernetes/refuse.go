package kubernetes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/sandbox"
)

// CheckSpec implements backend.Cluster.
func (b *Backend) CheckSpec(spec backend.Spec) error {
	var refused []string
	refuse := func(isSet bool, setting, why string) {
		if isSet {
			refused = append(refused, "\n  "+setting+": "+why)
		}
	}
	const notEnforced = "a cluster accepts a NetworkPolicy even if nothing enforces it"
	refuse(spec.HasAllowlist(), "network.allow and network.presets", notEnforced)
	refuse(spec.HasKeys(), "network.keys", "they need the proxy, which a pod could get around; sandboxes.env passes a key that the sandbox can read")
	refuse(len(spec.Authorities) > 0 && spec.Proxy == nil, "network.ca", "put the certificates into the image")
	refuse(spec.Network != "", "--network", "every pod is on the cluster's network")
	refuse(len(spec.Ports) > 0, "sandboxes.ports and --publish", "use kubectl port-forward, which works with the sandbox's name")
	refuse(spec.Limits.PIDs > 0, "limits.pids and --pids", whyNoProcessLimit)
	refuse(spec.Limits.DiskBytes > 0, "limits.disk and --disk", whyNoDiskLimit)
	refuse(len(spec.Caches) > 0, "sandboxes.caches", "pods on different nodes share no volume")
	for _, m := range spec.Mounts {
		isEmpty := m.Type == sandbox.MountTmpfs || m.Type == sandbox.MountVolume && m.Source == ""
		refuse(!isEmpty, "the mount at "+m.Destination, "a node has neither your files nor your volumes; --clone brings the repository")
		refuse(isEmpty && (m.Options != "" || m.Flag != ""), "the options of the mount at "+m.Destination, "a pod's volumes have none")
		refuse(isEmpty && strings.HasPrefix(m.Destination, backend.Home), "the mount at "+m.Destination, "write the whole path")
	}
	for _, name := range unusualNames(spec.Env) {
		refuse(true, "the variable "+name, whyNoUnusualName)
	}
	_, _, isNumber := parseUser(spec.User)
	refuse(spec.User != "" && !isNumber, "the user "+spec.User, "Kubernetes takes only numbers, as in 1000:1000")
	for _, service := range spec.Services {
		_, _, isNumber := parseUser(service.User)
		refuse(service.User != "" && !isNumber, "services."+service.Name+".user", "Kubernetes takes only numbers, as in 1000:1000")
		refuse(service.Limits.PIDs > 0, "the pids limit of services."+service.Name, whyNoProcessLimit)
		refuse(len(validation.IsDNS1123Label(servicePrefix+service.Name)) > 0, "services."+service.Name, namingRule)
	}
	refuse(spec.Name != "" && len(validation.IsDNS1123Subdomain(spec.Name)) > 0, fmt.Sprintf("the name %q", spec.Name), "Kubernetes takes only lowercase letters, digits, hyphens and dots")

	o := spec.Docker
	for flag, values := range map[string][]string{
		"--cap-add": o.CapAdd, "--cap-drop": o.CapDrop, "--add-host": o.ExtraHosts, "--group-add": o.Groups, "--ulimit": o.Ulimits, "--gpus": o.GPUs,
		"--security-opt": slices.DeleteFunc(slices.Clone(o.SecurityOptions), func(s string) bool { return strings.HasPrefix(s, noNewPrivileges) }),
	} {
		refuse(len(values) > 0, flag, "it is an option of Docker's")
	}
	if len(refused) == 0 {
		return nil
	}
	slices.Sort(refused)
	return failure.New(errors.ErrUnsupported, "no sandbox is created, because these settings do not work on a cluster:%s", strings.Join(refused, ""))
}

// CheckLimits implements backend.Cluster.
func (b *Backend) CheckLimits(limits sandbox.Limits) error {
	switch {
	case limits.PIDs > 0:
		return failure.New(errors.ErrUnsupported, "a limit on processes does not work on a cluster: %s", whyNoProcessLimit)
	case limits.DiskBytes > 0:
		return failure.New(errors.ErrUnsupported, "a disk limit does not work on a cluster: %s", whyNoDiskLimit)
	}
	return nil
}

// unusualNames lists the variables that a shell would not pass on.
func unusualNames(env []string) (names []string) {
	for _, variable := range env {
		if name, _, isSet := strings.Cut(variable, "="); isSet && len(validation.IsCIdentifier(name)) > 0 {
			names = append(names, name)
		}
	}
	return names
}

const (
	whyNoUnusualName  = "a shell starts a pod's commands, and passes on only names of letters, digits and underscores"
	namingRule        = "Kubernetes takes only lowercase letters, digits and hyphens"
	whyNoProcessLimit = "each node sets that limit for all its pods"
	whyNoDiskLimit    = "a node deletes a pod that is over its limit, and the work with it"
)
