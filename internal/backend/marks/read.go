package marks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Filter has the engine leave out marks, of which a project may have thousands.
type Filter string

// On selects the marks of one sandbox.
func On(sandbox string) Filter { return Filter(labelSandbox + "=" + sandbox) }

// OfKind selects the marks of one kind.
func OfKind(kind Kind) Filter { return Filter(labelKind + "=" + kind) }

// Having selects the marks that hold a field.
func Having(field Field) Filter { return Filter(labelPrefix + field) }

// Read lists those of a project's marks that pass all the filters.
func Read(ctx context.Context, api client.APIClient, project string, only ...Filter) (Index, error) {
	all, err := list(ctx, api, append(slices.Clip(only), Filter(labelProject+"="+project))...)
	index := Index{}
	for _, m := range all {
		index[m.Sandbox] = append(index[m.Sandbox], m)
	}
	return index, err
}

// ReadKind lists every project's marks of one kind.
func ReadKind(ctx context.Context, api client.APIClient, kind Kind) (Set, error) {
	all, err := list(ctx, api, OfKind(kind))
	return all.Of(kind), err
}

func list(ctx context.Context, api client.APIClient, only ...Filter) (Set, error) {
	var labels []string
	for _, filter := range only {
		labels = append(labels, string(filter))
	}
	networks, err := engine.Call(ctx, api.NetworkList, client.NetworkListOptions{Filters: engine.Labelled(labels...)})
	if err != nil {
		return nil, fmt.Errorf("listing marks: %w", err)
	}
	var all Set
	for _, n := range networks.Items {
		if n.ConfigOnly {
			all = append(all, decode(n.Network))
		}
	}
	slices.SortFunc(all, func(a, b Mark) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return all, nil
}

func decode(n network.Network) Mark {
	m := Mark{
		ID: n.ID, Name: n.Name, Created: n.Created, Fields: map[Field]string{},
		Kind: Kind(n.Labels[labelKind]), Project: n.Labels[labelProject], Sandbox: n.Labels[labelSandbox],
	}
	m.Foreign = n.Labels[labelVersion] != version || !slices.Contains(kinds, m.Kind)
	for key, value := range n.Labels {
		if field, ok := strings.CutPrefix(key, labelPrefix); ok && key != labelVersion && key != labelProject && key != labelSandbox {
			m.Fields[Field(field)] = value
		}
	}
	return m
}
