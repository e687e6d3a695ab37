package kubernetes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/supervisor"
	"github.com/docker-harness/docker-harness/sandbox"
)

// manifest is the objects that make up a new sandbox.
type manifest struct {
	id      string
	pod     *corev1.Pod
	secrets []*corev1.Secret
}

// volumeKind starts the name of each of a pod's volumes.
type volumeKind string

const (
	diskVolume   volumeKind = "volume"
	memoryVolume volumeKind = "tmpfs"
	// ownVolume is one that the plugin needs for itself, and that is not shown as a mount.
	ownVolume volumeKind = "harness"
)

func volumeKindOf(name string) volumeKind {
	kind, _, _ := strings.Cut(name, "-")
	return volumeKind(kind)
}

const noNewPrivileges = "no-new-privileges"

// homeDir is for a user whom the image may not know.
const homeDir = "/home/sandbox"

// trustCheckout is needed because the directory of a volume always belongs to root, which git distrusts.
const trustCheckout = "GIT_CONFIG_PARAMETERS='safe.directory=*'"

func newManifest(spec backend.Spec, now time.Time) (*manifest, error) {
	id, project := newID(), spec.Labels[sandbox.LabelProject]
	command, err := supervisor.Command(id, spec)
	if err != nil {
		return nil, err
	}
	m := &manifest{id: id, pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:   cmp.Or(spec.Name, madeUpName(project, id)),
			Labels: map[string]string{labelID: id, sandbox.LabelProject: labelValue(project)},
			Annotations: map[string]string{
				annotationSandbox:                                *encode(creationRecordOf(spec, now)),
				"kubectl.kubernetes.io/default-container":        sandboxContainer,
				"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
				"karpenter.sh/do-not-disrupt":                    "true",
			},
		},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyAlways, TerminationGracePeriodSeconds: new(int64(1)), Hostname: spec.Docker.Hostname,
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			SecurityContext: &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
			// By default, a pod is deleted five minutes after its node has stopped answering. The node may come back with the work.
			Tolerations: []corev1.Toleration{
				{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
				{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
			},
		},
	}}
	for _, key := range []string{sandbox.LabelRun, sandbox.LabelRole} {
		if value := spec.Labels[key]; value != "" {
			m.pod.Labels[key] = labelValue(value)
		}
	}
	if spec.Runtime != "" {
		m.pod.Spec.RuntimeClassName = &spec.Runtime
	}
	m.addSandbox(spec, command)
	for _, service := range spec.Services {
		m.addService(service)
	}
	return m, nil
}

func creationRecordOf(spec backend.Spec, now time.Time) creationRecord {
	r := creationRecord{
		Format: format, Created: now, Image: spec.Image.Reference, StopSignal: supervisor.StopSignal(spec.Image),
		Labels: maps.Clone(spec.Labels), ReadyTimeouts: map[string]time.Duration{},
	}
	// A pod inherits no labels from its image, so there is nothing for an empty one to hide.
	maps.DeleteFunc(r.Labels, func(key, value string) bool { return value == "" && strings.HasPrefix(key, "harness.") })
	for _, service := range spec.Services {
		r.ReadyTimeouts[service.Name] = service.ReadyTimeout
	}
	return r
}

func madeUpName(project, id string) string {
	words := strings.FieldsFunc(strings.ToLower(project), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return strings.TrimLeft(fmt.Sprintf("%.50s-%.8s", strings.Join(words, "-"), id), "-")
}

func (m *manifest) addSandbox(spec backend.Spec, command []string) {
	shared := m.addVolume(ownVolume, supervisor.Dir, corev1.EmptyDirVolumeSource{})
	c := corev1.Container{
		Name: sandboxContainer, Image: pinned(spec.Image), Command: literal(command), WorkingDir: spec.WorkingDir,
		TTY: spec.Streams.Terminal, Stdin: spec.Streams.OpenStdin,
		// As with docker run -i, the input of a command that has no terminal ends with that of the client.
		StdinOnce: spec.Streams.OpenStdin && spec.Streams.Attached && !spec.Streams.Terminal,
		Resources: resourcesOf(spec.Limits), SecurityContext: securityOf(spec.User, spec.Image), VolumeMounts: []corev1.VolumeMount{shared},
	}
	for _, option := range spec.Docker.SecurityOptions {
		c.SecurityContext.AllowPrivilegeEscalation = new(strings.HasSuffix(option, "false"))
	}
	if *c.SecurityContext.AllowPrivilegeEscalation {
		// Without capabilities, sudo could become root but do nothing as root.
		c.SecurityContext.Capabilities = nil
	}

	mounts, env := slices.Clone(spec.Mounts), spec.Env
	addDirectory := func(dir string) {
		if !slices.ContainsFunc(mounts, func(m backend.Mount) bool { return m.Destination == dir }) {
			mounts = append(mounts, backend.Mount{Mount: sandbox.Mount{Type: sandbox.MountVolume, Destination: dir}})
		}
	}
	if spec.Checkout != nil {
		addDirectory(spec.Checkout.Path)
		c.Env = append(c.Env, unlessSet(env, trustCheckout)...)
	}
	if uid, _, _ := parseUser(spec.User); uid != 0 && spec.User != spec.Image.User {
		addDirectory(homeDir)
		c.Env = append(c.Env, unlessSet(env, "HOME="+homeDir)...)
	}
	for _, mount := range mounts {
		kind, source := diskVolume, corev1.EmptyDirVolumeSource{}
		if mount.Type == sandbox.MountTmpfs {
			kind, source.Medium = memoryVolume, corev1.StorageMediumMemory
		}
		c.VolumeMounts = append(c.VolumeMounts, m.addVolume(kind, mount.Destination, source))
	}
	if spec.ShmBytes > 0 {
		source := corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: resource.NewQuantity(spec.ShmBytes, resource.BinarySI)}
		c.VolumeMounts = append(c.VolumeMounts, m.addVolume(ownVolume, "/dev/shm", source))
	}
	m.addContainer(c, env)

	// The reporter has the sandbox's image, so that there is nothing more to pull or to allow.
	reporter := corev1.Container{
		Name: reporterContainer, Image: c.Image, Command: literal(supervisor.Reporter()), WorkingDir: "/",
		Resources: reporterResources(), SecurityContext: securityOf(spec.User, spec.Image), VolumeMounts: []corev1.VolumeMount{shared},
	}
	m.addContainer(reporter, nil)
}

// reporterResources are what the container runtime needs to start a shell. A quota may demand limits of every container.
func reporterResources() corev1.ResourceRequirements {
	resources := resourcesOf(sandbox.Limits{NanoCPUs: 2e8, MemoryBytes: 32 << 20})
	resources.Requests[corev1.ResourceCPU] = resource.MustParse("1m")
	return resources
}

func (m *manifest) addVolume(kind volumeKind, dir string, source corev1.EmptyDirVolumeSource) corev1.VolumeMount {
	name := fmt.Sprintf("%s-%d", kind, len(m.pod.Spec.Volumes))
	m.pod.Spec.Volumes = append(m.pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &source}})
	return corev1.VolumeMount{Name: name, MountPath: dir}
}

// addContainer puts the variables into a Secret, because many more people may read a pod than a Secret.
func (m *manifest) addContainer(c corev1.Container, env []string) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: secretName(m.id, c.Name), Labels: m.pod.Labels}, Immutable: new(true), Data: map[string][]byte{},
	}
	for _, variable := range env {
		if name, value, isSet := strings.Cut(variable, "="); isSet {
			secret.Data[name] = []byte(value)
		}
	}
	if len(secret.Data) > 0 {
		m.secrets = append(m.secrets, secret)
		c.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name}}}}
	}
	m.pod.Spec.Containers = append(m.pod.Spec.Containers, c)
}

func secretName(id, container string) string { return "harness-" + id + "-" + container }

// unlessSet lets the user's own value win, which in a Secret would lose to one in the pod.
func unlessSet(env []string, variable string) []corev1.EnvVar {
	name, value, _ := strings.Cut(variable, "=")
	if slices.ContainsFunc(env, func(other string) bool { return strings.HasPrefix(other, name+"=") }) {
		return nil
	}
	return []corev1.EnvVar{{Name: name, Value: value}}
}

// pinned makes every node run the same image, even one that has an older image with that tag.
func pinned(image backend.Image) string {
	if strings.HasPrefix(image.ID, "sha256:") && !strings.Contains(image.Reference, "@") {
		return image.Reference + "@" + image.ID
	}
	return image.Reference
}

// literal keeps the node from replacing $(NAME) and $$ in a command.
func literal(command []string) []string {
	escaped := make([]string, len(command))
	for i, word := range command {
		escaped[i] = strings.ReplaceAll(word, "$", "$$")
	}
	return escaped
}

// resourcesOf requests all of each limit, so that the scheduler finds room for it, and a node evicts other pods first.
func resourcesOf(limits sandbox.Limits) corev1.ResourceRequirements {
	list := corev1.ResourceList{}
	if limits.NanoCPUs > 0 {
		list[corev1.ResourceCPU] = *resource.NewMilliQuantity((limits.NanoCPUs+999_999)/1e6, resource.DecimalSI)
	}
	if limits.MemoryBytes > 0 {
		list[corev1.ResourceMemory] = *resource.NewQuantity(limits.MemoryBytes, resource.BinarySI)
	}
	return corev1.ResourceRequirements{Limits: list, Requests: maps.Clone(list)}
}

// securityOf meets the "restricted" Pod Security level if the user is known by a number, and is not root.
func securityOf(user string, image backend.Image) *corev1.SecurityContext {
	security := &corev1.SecurityContext{AllowPrivilegeEscalation: new(false)}
	if uid, gid, isNumber := parseUser(user); isNumber {
		security.RunAsUser, security.RunAsGroup = &uid, gid
	}
	name, _, _ := strings.Cut(cmp.Or(user, image.User), ":")
	if name == "" || name == "0" || name == "root" {
		return security
	}
	security.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	if _, _, isNumber := parseUser(name); isNumber {
		security.RunAsNonRoot = new(true)
	}
	return security
}

// parseUser reads UID[:GID].
func parseUser(written string) (uid int64, gid *int64, isNumber bool) {
	user, group, hasGroup := strings.Cut(written, ":")
	uid, err := strconv.ParseInt(user, 10, 32)
	if err != nil || !hasGroup {
		return uid, nil, err == nil
	}
	number, err := strconv.ParseInt(group, 10, 32)
	return uid, &number, err == nil
}
