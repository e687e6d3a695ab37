package images

import (
	"cmp"
	"maps"
	"path/filepath"
	"strings"

	"github.com/distribution/reference"
	buildkit "github.com/moby/buildkit/client"
)

// cacheExports returns where an image's build cache is written. If several images are built,
// each gets a cache of its own, because they would overwrite each other in a shared one.
func (b *builder) cacheExports(t *target) []buildkit.CacheOptionsEntry {
	var caches []buildkit.CacheOptionsEntry
	for _, cache := range b.options.CacheTo {
		cache.Attrs = maps.Clone(cache.Attrs)
		if isOnlyATag(cache) {
			cache.Attrs["ref"] = t.Repository + cache.Attrs["ref"]
		} else if len(b.targets) > 1 {
			cache = cacheOfImage(cache, t)
		}
		caches = append(caches, cache)
	}
	return caches
}

// cacheImports returns the caches that were asked for, and those that cacheExports may have written in their place.
// BuildKit ignores a cache that does not exist.
func (b *builder) cacheImports(t *target) []buildkit.CacheOptionsEntry {
	var caches []buildkit.CacheOptionsEntry
	for _, cache := range b.options.CacheFrom {
		cache.Attrs = maps.Clone(cache.Attrs)
		switch {
		case isOnlyATag(cache):
			cache.Attrs["ref"] = t.Repository + cache.Attrs["ref"]
			caches = append(caches, cache)
		case len(b.project.Names()) > 1:
			caches = append(caches, cache, cacheOfImage(cache, t))
		default:
			caches = append(caches, cache)
		}
	}
	return caches
}

// isOnlyATag reports whether a cache is written like ":latest", which means that tag in each image's own repository.
func isOnlyATag(cache buildkit.CacheOptionsEntry) bool {
	return cache.Type == "registry" && strings.HasPrefix(cache.Attrs["ref"], ":")
}

// cacheOfImage adds an image's name to the location of a cache.
func cacheOfImage(cache buildkit.CacheOptionsEntry, t *target) buildkit.CacheOptionsEntry {
	attrs := map[string]string{}
	maps.Copy(attrs, cache.Attrs)
	switch cache.Type {
	case "inline":
	case "registry":
		// An invalid reference is passed on unchanged, and BuildKit reports it.
		parsed, _ := reference.Parse(attrs["ref"])
		if named, ok := parsed.(reference.Named); ok {
			attrs["ref"] = named.Name() + ":" + cmp.Or(tagOf(attrs["ref"]), "latest") + "-" + t.Name
		}
	case "local":
		for _, key := range []string{"src", "dest"} {
			if attrs[key] != "" {
				attrs[key] = filepath.Join(attrs[key], t.Name)
			}
		}
	case "gha":
		attrs["scope"] = cmp.Or(attrs["scope"], "buildkit") + "-" + t.Name
	default:
		attrs["name"] = cmp.Or(attrs["name"], "buildkit") + "-" + t.Name
	}
	return buildkit.CacheOptionsEntry{Type: cache.Type, Attrs: attrs}
}
