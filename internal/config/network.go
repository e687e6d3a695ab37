package config

import "github.com/docker-harness/docker-harness/internal/egress/allowlist"

// ProxyImage is the name of the image that is built for the allowlist's proxy.
const ProxyImage = "network-proxy"

// Network says which hosts sandboxes may reach.
type Network struct {
	// Allow is nil if they may reach any host, and empty if they may reach none.
	Allow allowlist.List
	// ProxyImage replaces the proxy image that the plugin would build.
	ProxyImage string
}

func (r reader) readNetwork(v value) {
	// A list whose items are all commented out has no value. If it counted as absent, it would allow every host.
	for _, e := range v.entries() {
		if e.key == "allow" && isNull(e.node) {
			e.failf("the key has no value: write [] to allow nothing, or remove the key to allow every host")
		}
	}
	v.readKeys(keys{
		"proxy-image": into(&r.Network.ProxyImage, ParseImage),
		"allow": func(v value) {
			r.Network.Allow = parseList(v, allowlist.ParseRule)
			if len(r.Network.Allow) > allowlist.MaxRules {
				v.failf("the allowlist has more than %d rules", allowlist.MaxRules)
			}
		},
	})
}
