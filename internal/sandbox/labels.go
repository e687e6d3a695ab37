// Package sandbox finds a project's sandboxes and judges whether each is still needed.
package sandbox

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/units"
)

// The labels of a sandbox.
const (
	LabelProject = "harness.project"
	LabelRole    = "harness.role"
	LabelRun     = "harness.run"
	LabelTitle   = "harness.title"
	LabelWorkdir = "harness.workdir"
	LabelOwner   = "harness.owner"
	labelTTL     = "harness.ttl"
	LabelID      = "harness.id"
)

// The labels that only run writes.
const (
	// LabelImage is the ID of the sandbox's image. In a container made from a commit it would be another's.
	LabelImage = "harness.image-id"
	// LabelMaker is the run that creates the sandbox, which needs it until it has started it.
	LabelMaker = "harness.maker"
	// LabelCaps lists the caps that were given by name.
	LabelCaps = "harness.caps"
)

// madeByRun proves that a sandbox's labels are its own, even once its image is gone.
func (s Sandbox) madeByRun() bool { return s.ImageID != "" && s.Labels[LabelImage] == s.ImageID }

// CapsByName lists the caps that run was given for this very sandbox.
func (s Sandbox) CapsByName() []string {
	if !s.madeByRun() {
		return nil
	}
	return strings.Split(s.Labels[LabelCaps], ",")
}

// Purpose is what a new sandbox's labels say.
type Purpose struct {
	Project string
	Role    string
	Run     string
	Title   string
	Workdir string
	Owner   string
	TTL     *time.Duration
}

// Labels returns every key, the empty ones too, so that none is inherited from the image.
func (p Purpose) Labels() map[string]string {
	var ttl string
	if p.TTL != nil {
		ttl = units.Duration(*p.TTL)
	}
	return map[string]string{
		LabelProject: p.Project,
		LabelRole:    p.Role,
		LabelRun:     p.Run,
		LabelTitle:   p.Title,
		LabelWorkdir: p.Workdir,
		LabelOwner:   p.Owner,
		labelTTL:     ttl,
		LabelID:      strings.ToLower(rand.Text()),
	}
}

// inherited reports whether a container is labelled only because its image is, as a commit of a sandbox is.
func inherited(container, image map[string]string) bool {
	return image[LabelProject] != "" && (container[LabelID] == "" || container[LabelID] == image[LabelID])
}
