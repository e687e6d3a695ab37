package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
)

const (
	labelMarkKind    = "harness.mark"
	labelMarkPrefix  = labelMarkKind + "."
	labelMarkVersion = labelMarkPrefix + "version"
	labelMarkProject = labelMarkPrefix + "project"
	labelMarkSandbox = labelMarkPrefix + "sandbox"

	markFormat = "1"
)

// Marks returns the engine's store of marks.
//
// Each mark is a config-only network with labels. Such a network survives restarts and every docker prune,
// takes no address range, and has an exact creation time on the engine's clock.
func Marks(api client.APIClient) marks.Store { return markStore{api} }

type markStore struct{ api client.APIClient }

func (s markStore) WriteMark(ctx context.Context, m marks.Mark) (marks.Mark, error) {
	labels := map[string]string{labelMarkKind: string(m.Kind), labelMarkVersion: markFormat, labelMarkProject: m.Project}
	if m.Sandbox != "" {
		labels[labelMarkSandbox] = m.Sandbox
	}
	for field, value := range m.Fields {
		labels[labelMarkPrefix+string(field)] = value
	}
	m.Name = fmt.Sprintf("harness-%s-%s", m.Kind, strings.ToLower(rand.Text()[:12]))
	created, err := CallOn(ctx, s.api.NetworkCreate, m.Name, client.NetworkCreateOptions{ConfigOnly: true, Labels: labels})
	if DiskFull(err) {
		err = failure.WithKind(marks.ErrDiskFull, err)
	}
	m.ID = created.ID
	return m, err
}

func (s markStore) RemoveMarks(ctx context.Context, all ...marks.Mark) error {
	return errors.Join(Map(s.api, all, func(m marks.Mark) error {
		if err := RemoveNetwork(ctx, s.api, m.ID); err != nil {
			return fmt.Errorf("removing a %s mark: %w", m.Kind, err)
		}
		return nil
	})...)
}

func (s markStore) ListMarks(ctx context.Context, filter marks.Filter) (marks.Set, error) {
	networks, err := Call(ctx, s.api.NetworkList, client.NetworkListOptions{Filters: Labelled(markLabels(filter)...)})
	if err != nil {
		return nil, fmt.Errorf("listing marks: %w", err)
	}
	var all marks.Set
	for _, n := range networks.Items {
		if n.ConfigOnly {
			all = append(all, decodeMark(n.Network))
		}
	}
	slices.SortFunc(all, func(a, b marks.Mark) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return all, nil
}

func markLabels(filter marks.Filter) []string {
	labels := []string{labelMarkProject}
	if filter.Project != "" {
		labels[0] += "=" + filter.Project
	}
	if filter.Sandbox != "" {
		labels = append(labels, labelMarkSandbox+"="+filter.Sandbox)
	}
	if filter.Kind != "" {
		labels = append(labels, labelMarkKind+"="+string(filter.Kind))
	}
	if filter.Having != "" {
		labels = append(labels, labelMarkPrefix+string(filter.Having))
	}
	return labels
}

func decodeMark(n network.Network) marks.Mark {
	m := marks.Mark{
		ID: n.ID, Name: n.Name, Created: n.Created, Fields: map[marks.Field]string{},
		Kind: marks.Kind(n.Labels[labelMarkKind]), Project: n.Labels[labelMarkProject], Sandbox: n.Labels[labelMarkSandbox],
	}
	m.Unknown = n.Labels[labelMarkVersion] != markFormat || !m.Kind.Known()
	for key, value := range n.Labels {
		field, isOurs := strings.CutPrefix(key, labelMarkPrefix)
		if isOurs && key != labelMarkVersion && key != labelMarkProject && key != labelMarkSandbox {
			m.Fields[marks.Field(field)] = value
		}
	}
	return m
}
