package probe

import (
	"context"
	"errors"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
)

// knockScript tries a closed port with whichever programs the image has. The kernel's counts of TCP segments then show
// whether one of them sent anything, and whether the refusal came back.
const knockScript = `{
	nc "$1" 9 & curl "http://$1:9" & wget -O - "http://$1:9" & bash -c ': <"/dev/tcp/$0/9"' "$1" & git ls-remote "git://$1:9/" &
} </dev/null >/dev/null 2>&1
sleep 2
while read -r protocol _ _ _ _ _ _ _ _ _ in out _; do
	[ "$protocol" != Tcp: ] || received=$in sent=$out
done </proc/net/snmp
if [ "$received" -gt 0 ]; then echo answered; elif [ "$sent" -gt 0 ]; then echo silent; fi`

// CrossesTo reports whether a container on the default network reaches one on another network.
func CrossesTo(ctx context.Context, api client.APIClient, project string, images []string, network container.NetworkMode) (bool, error) {
	return withFirstImage(images, func(image string) (crosses bool, err error) {
		config := container.Config{Image: image, Entrypoint: []string{"sh", "-c", "sleep 60"}, User: nobody, WorkingDir: "/"}
		target, remove, err := helper.NewContainer(project, "doctor").Create(ctx, api, config, container.HostConfig{NetworkMode: network})
		if err != nil {
			return false, err
		}
		defer func() { err = errors.Join(err, remove()) }()
		if _, err := engine.CallOn(ctx, api.ContainerStart, target, client.ContainerStartOptions{}); err != nil {
			return false, err
		}
		details, err := engine.Inspect(ctx, api, target)
		if err != nil {
			return false, err
		}
		endpoint := details.NetworkSettings.Networks[string(network)]
		if endpoint == nil || !endpoint.IPAddress.IsValid() {
			return false, errors.New("the test container has no address")
		}
		config.Entrypoint = []string{"sh", "-c", knockScript, "sh", endpoint.IPAddress.String()}
		out, err := helper.NewContainer(project, "doctor").Output(ctx, api, config, container.HostConfig{NetworkMode: "bridge"})
		if out = strings.TrimSpace(out); err == nil && out != "answered" && out != "silent" {
			err = errors.New("the image has no program that opens a connection")
		}
		return out == "answered", err
	})
}
