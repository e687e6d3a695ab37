package dockercli

import (
	"fmt"
	"os"
	"strings"

	"github.com/containerd/platforms"
	"github.com/moby/moby/api/types/image"
)

// ParsePlatforms reads a list such as "linux/amd64,arm64".
func ParsePlatforms(s string) ([]platforms.Platform, error) {
	var all []platforms.Platform
	for written := range strings.SplitSeq(s, ",") {
		platform, err := platforms.Parse(strings.TrimSpace(written))
		if err != nil {
			return nil, err
		}
		// Alone, an architecture would get the client's own system.
		if !strings.Contains(written, "/") {
			platform.OS = "linux"
		}
		all = append(all, platform)
	}
	return all, nil
}

// DefaultPlatforms reads the variable that gives --platform to every docker command.
func DefaultPlatforms() ([]platforms.Platform, error) {
	written := os.Getenv("DOCKER_DEFAULT_PLATFORM")
	if written == "" {
		return nil, nil
	}
	all, err := ParsePlatforms(written)
	if err != nil {
		return nil, fmt.Errorf("DOCKER_DEFAULT_PLATFORM: %w", err)
	}
	return all, nil
}

// DefaultPlatformOf returns the default platform if the image is for it. The engine then knows that it is meant, and does not warn.
func DefaultPlatformOf(details image.InspectResponse) *platforms.Platform {
	wanted, _ := DefaultPlatforms()
	own := platforms.Platform{OS: details.Os, Architecture: details.Architecture, Variant: details.Variant}
	if platforms.Any(wanted...).Match(own) {
		return &own
	}
	return nil
}
