package images

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// applyTo adds the build's options to an image's own settings. An option overrides a setting of the same name.
func (o BuildOptions) applyTo(spec Spec) Spec {
	spec.Args, spec.Network = merged(spec.Args, o.Args), cmp.Or(o.Network, spec.Network)
	if spec.Embedded == "" {
		spec.Contexts = merged(spec.Contexts, o.Contexts)
	}
	spec.SSH = overridden(spec.SSH, o.SSH, func(agent SSH) string { return agent.ID })
	spec.ExtraHosts = overridden(spec.ExtraHosts, o.ExtraHosts, func(entry string) string {
		host, _, _ := strings.Cut(entry, ":")
		return host
	})
	return spec
}

func merged(own, overrides map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, own)
	maps.Copy(all, overrides)
	return all
}

func overridden[T any](own, overrides []T, name func(T) string) []T {
	remaining := slices.DeleteFunc(slices.Clone(own), func(item T) bool {
		return slices.ContainsFunc(overrides, func(override T) bool { return name(override) == name(item) })
	})
	return append(remaining, overrides...)
}
