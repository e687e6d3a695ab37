package images

import (
	"context"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
)

// Freshness says how an image on the engine compares with the files that it is built from.
// Only the Dockerfile, args and target are compared: the context's files are not.
type Freshness string

// The kinds of freshness.
const (
	UpToDate        Freshness = "up to date"
	Missing         Freshness = "not built"
	BuiltElsewhere  Freshness = "not built by docker harness"
	OlderDockerfile Freshness = "built from an older Dockerfile"
	OtherArgs       Freshness = "built with other args or another target"
	OlderSibling    Freshness = "built on an older recipe of a sibling image"
)

// Compare tells whether the current image called name is what a build would now be asked for.
func Compare(ctx context.Context, api client.APIClient, project Project, name string) (Freshness, error) {
	t, err := (&graph{project: project}).add(name)
	if err != nil {
		return "", err
	}
	details, err := engine.InspectImage(ctx, api, t.reference)
	if errdefs.IsNotFound(err) {
		return Missing, nil
	}
	if err != nil {
		return "", fmt.Errorf("inspecting %s: %w", t.reference, err)
	}
	history, err := engine.ImageHistory(ctx, api, details.ID)
	if err != nil {
		return "", fmt.Errorf("reading the history of %s: %w", t.reference, err)
	}
	if details.Config == nil {
		return BuiltElsewhere, nil
	}
	switch built := readStamp(project.Name, history, details.Config.Labels); {
	case built == nil:
		return BuiltElsewhere, nil
	case built.Recipe.Dockerfile != t.recipe.Dockerfile:
		return OlderDockerfile, nil
	case built.Recipe.Args != t.recipe.Args:
		return OtherArgs, nil
	case built.Recipe.Siblings != t.recipe.Siblings:
		return OlderSibling, nil
	}
	return UpToDate, nil
}
