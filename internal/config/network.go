package config

import (
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
)

// ProxyImage is the name of the image that is built for the allowlist's proxy.
const ProxyImage = "network-proxy"

// Network is what sandboxes may reach.
type Network struct {
	// Allow is nil for an open network.
	Allow      allowlist.List
	ProxyImage string
}

func (c *Config) readNetwork(v value) {
	// Read as absent, a list whose entries are all commented out would open the network.
	for _, e := range v.entries() {
		if e.key == "allow" && isNull(e.value.node) {
			e.value.failf("it has no value: write [] to allow nothing, or take the key out for an open network")
		}
	}
	v.read(keys{
		"proxy-image": into(&c.Network.ProxyImage, ParseImage),
		"allow": func(v value) {
			if intoList((*[]allowlist.Rule)(&c.Network.Allow), allowlist.ParseRule)(v); len(c.Network.Allow) > allowlist.MaxRules {
				v.failf("it has over %d rules", allowlist.MaxRules)
			}
		},
	})
}
