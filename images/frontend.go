package images

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	gateway "github.com/moby/buildkit/frontend/gateway/client"
)

// versionArg is the build argument that contains the project's version.
// The steps after "ARG HARNESS_VERSION" run again for each new version.
const versionArg = "HARNESS_VERSION"

// frontendOptions translates an image's settings into options of the Dockerfile frontend.
func (b *builder) frontendOptions(c gateway.Client, t *target, noCache bool) (map[string]string, error) {
	options := map[string]string{
		"filename":              filepath.Base(t.Dockerfile),
		"target":                t.Target,
		"label:" + labelProject: b.project.Name,
	}
	maps.Copy(options, b.inputs[t].named.options)
	for key, value := range b.options.Labels {
		options["label:"+key] = value
	}
	for _, args := range []map[string]string{b.options.ProxyArgs, {versionArg: b.project.Version}, t.Args} {
		for name, value := range args {
			options["build-arg:"+name] = value
		}
	}
	if len(b.options.Platforms) > 0 {
		options["platform"] = strings.Join(b.options.Platforms, ",")
	}
	if noCache {
		options["no-cache"] = ""
	}
	if b.options.Pull && !b.pinsBases(t) {
		options["image-resolve-mode"] = "pull"
	}
	if t.Network == "host" || t.Network == "none" {
		options["force-network-mode"] = t.Network
	}
	var err error
	if len(t.ExtraHosts) > 0 {
		options["add-hosts"], err = hostsOption(c, t.ExtraHosts)
	}
	return options, err
}

// hostsOption turns HOST:ADDRESS entries into the frontend's form. The frontend does not understand host-gateway,
// so that is replaced with the address that the builder reports.
func hostsOption(c gateway.Client, entries []string) (string, error) {
	var pairs []string
	for _, entry := range entries {
		host, addresses, _ := strings.Cut(entry, ":")
		if addresses == "host-gateway" {
			addresses = ""
			for _, worker := range c.BuildOpts().Workers {
				addresses = worker.Labels["org.mobyproject.buildkit.worker.moby.host-gateway-ip"]
			}
		}
		if addresses == "" {
			return "", fmt.Errorf("extra host %s: %w", host, errNoGateway)
		}
		for address := range strings.SplitSeq(addresses, ",") {
			pairs = append(pairs, host+"="+address)
		}
	}
	return strings.Join(pairs, ","), nil
}

var errNoGateway = errors.New("this builder does not know the address of host-gateway: give the address itself")

// entitlements are the extra privileges that an image's build needs from BuildKit.
func (t *target) entitlements() []string {
	if t.Network == "host" {
		return []string{"network.host"}
	}
	return nil
}

// attestations returns the frontend options that ask for an SBOM and for provenance.
func (o BuildOptions) attestations() map[string]string {
	requests := map[string]string{}
	for kind, options := range map[string]string{"sbom": o.SBOM, "provenance": o.Provenance} {
		if options == "true" {
			requests["attest:"+kind] = ""
		} else if options != "" {
			requests["attest:"+kind] = options
		}
	}
	return requests
}
