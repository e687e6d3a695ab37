// Package marks stores on the engine what cannot be a label, because labels never change.
//
// A mark is a labelled config-only network. It survives restarts and every docker prune, takes
// no address range, and has an exact creation time on the engine's clock.
package marks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Kind is what a mark says.
type Kind string

// The kinds of mark.
const (
	Keep     Kind = "keep"
	Renew    Kind = "renew"
	Release  Kind = "release"
	Stop     Kind = "stop"     // We stopped the sandbox, so its exit code is no failure.
	Caps     Kind = "caps"     // The project's caps, or which of a sandbox's were set by name.
	Detach   Kind = "detach"   // Its owner let go of it, and so counts as none.
	Admit    Kind = "admit"    // A claim on memory for a sandbox that is about to start.
	Build    Kind = "build"    // A claim on a version of the images while it is built.
	Hold     Kind = "hold"     // A claim on a version that a job has built, and has yet to run.
	Shell    Kind = "shell"    // A claim on a stopped sandbox while a copy of it is open.
	Prune    Kind = "prune"    // A claim that sandboxes are being judged and removed.
	Volumes  Kind = "volumes"  // The anonymous volumes that are to go with a sandbox that is being removed.
	Checkout Kind = "checkout" // A directory whose files name a version of the images.
)

var kinds = []Kind{Keep, Renew, Release, Stop, Caps, Detach, Admit, Build, Hold, Shell, Prune, Volumes, Checkout}

// Field names a value that a mark holds.
type Field string

// The fields of marks. A caps mark has one for each resource too.
const (
	Reason  Field = "reason"
	For     Field = "for"
	If      Field = "if"
	Version Field = "image-version"
	Job     Field = "job"
	Owner   Field = "owner"
	ID      Field = "id"
	TTL     Field = "ttl"
	Memory  Field = "memory"
	Names   Field = "names"
	Path    Field = "path"
	Machine Field = "machine"
)

const (
	labelKind    = "harness.mark"
	labelPrefix  = labelKind + "."
	labelVersion = labelPrefix + "version"
	labelProject = labelPrefix + "project"
	labelSandbox = labelPrefix + "sandbox"

	version = "1"
)

// Mark is one statement about a sandbox, or about the project if Sandbox is empty.
type Mark struct {
	ID      string
	Name    string
	Kind    Kind
	Project string
	Sandbox string
	Created time.Time
	Fields  map[Field]string
	// Foreign marks come from a later release. They may mean anything, so their sandbox is kept.
	Foreign bool
}

// Set is the marks on one subject, oldest first.
type Set []Mark

// Latest returns the mark of a kind that is in force.
func (s Set) Latest(kind Kind) (Mark, bool) {
	for _, m := range slices.Backward(s) {
		if m.Kind == kind && !m.Foreign {
			return m, true
		}
	}
	return Mark{}, false
}

// Of returns the marks of one kind.
func (s Set) Of(kind Kind) Set {
	return slices.DeleteFunc(slices.Clone(s), func(m Mark) bool { return m.Kind != kind || m.Foreign })
}

// Index holds a project's marks by sandbox ID.
type Index map[string]Set

// Project returns the marks on the project itself.
func (i Index) Project() Set { return i[""] }

// Put writes m and only then removes the marks that it replaces, so that there is never a moment with none.
// Writers remove only what they read beforehand: of two that race, both marks stay and the later one counts.
func Put(ctx context.Context, api client.APIClient, m Mark, replaced Set) (Mark, error) {
	labels := map[string]string{labelKind: string(m.Kind), labelVersion: version, labelProject: m.Project}
	if m.Sandbox != "" {
		labels[labelSandbox] = m.Sandbox
	}
	for field, value := range m.Fields {
		labels[labelPrefix+string(field)] = value
	}
	m.Name = fmt.Sprintf("harness-%s-%s", m.Kind, strings.ToLower(rand.Text()[:12]))
	created, err := engine.CallOn(ctx, api.NetworkCreate, m.Name, client.NetworkCreateOptions{ConfigOnly: true, Labels: labels})
	if err != nil {
		return m, fmt.Errorf("writing a %s mark: %w", m.Kind, err)
	}
	m.ID = created.ID
	return m, Remove(ctx, api, replaced...)
}

// Remove deletes marks. One that is already gone is no error.
func Remove(ctx context.Context, api client.APIClient, marks ...Mark) error {
	return errors.Join(engine.Map(api, marks, func(m Mark) error {
		if err := engine.RemoveNetwork(ctx, api, m.ID); err != nil {
			return fmt.Errorf("removing a %s mark: %w", m.Kind, err)
		}
		return nil
	})...)
}
