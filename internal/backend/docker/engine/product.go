package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Product is the program that serves Docker's API, such as "Docker" or "Podman Engine".
type Product struct{ Name, Version string }

// Docker is the name of the usual product.
const Docker = "Docker"

func (p Product) String() string { return p.Name + " " + p.Version }

// ReadProduct asks the engine what it is. It is for messages only: what an engine can do is found by trying.
func ReadProduct(ctx context.Context, api client.APIClient) (Product, error) {
	version, err := Call(ctx, api.ServerVersion, client.ServerVersionOptions{})
	if err != nil {
		return Product{}, fmt.Errorf("reading the engine's version: %w", err)
	}
	// Docker calls itself just "Engine". Podman lists such a component too, beside one with its own name.
	for _, component := range version.Components {
		if strings.HasSuffix(component.Name, " Engine") {
			return Product{text.EscapeLine(component.Name), text.EscapeLine(component.Version)}, nil
		}
	}
	return Product{Docker, text.EscapeLine(version.Version)}, nil
}
