package backend

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

// These labels are written only on sandboxes that the client creates.
const (
	// LabelImageID proves that a sandbox's labels are its own, even after its image is deleted.
	// In a container that was made from a commit of the sandbox, it names the wrong image.
	LabelImageID = "harness.image-id"
	// LabelCreator identifies the process that created the sandbox, which needs it until it has started it.
	LabelCreator = "harness.maker"
	// LabelOwnLimits lists the resources whose limits were given for this sandbox in particular.
	LabelOwnLimits = "harness.caps"
	// LabelCheckout is the directory of the sandbox's own checkout. It is empty if the sandbox has none.
	LabelCheckout = "harness.checkout"
	// LabelOrigin says where that checkout came from. Package clone has its format.
	LabelOrigin = "harness.origin"
)

// Identity is what the labels of a new sandbox say.
type Identity struct {
	Project string
	Role    string
	Run     string
	Title   string
	Workdir string
	// Owner is a token from package owner.
	Owner string
	TTL   *time.Duration
}

// Labels returns every label, including the empty ones, so that none is inherited from the image.
func (id Identity) Labels() map[string]string {
	var ttl string
	if id.TTL != nil {
		ttl = units.Duration(*id.TTL)
	}
	return map[string]string{
		sandbox.LabelProject: id.Project,
		sandbox.LabelRole:    id.Role,
		sandbox.LabelRun:     id.Run,
		sandbox.LabelTitle:   id.Title,
		sandbox.LabelWorkdir: id.Workdir,
		sandbox.LabelOwner:   id.Owner,
		sandbox.LabelTTL:     ttl,
		sandbox.LabelID:      strings.ToLower(rand.Text()),
	}
}

// CreatedByClient reports whether the sandbox came from the client's Create, and so from no other tool.
func (s Sandbox) CreatedByClient() bool {
	return s.Labels[LabelImageID] == s.ImageID && s.ImageID != ""
}

// OwnLimits lists the resources whose limits were given for this sandbox in particular when it was created.
func (s Sandbox) OwnLimits() []string {
	if !s.CreatedByClient() {
		return nil
	}
	return strings.Split(s.Labels[LabelOwnLimits], ",")
}

// CheckoutPath is the directory of the sandbox's own checkout, or "" if it has none.
func (s Sandbox) CheckoutPath() string {
	if !s.CreatedByClient() {
		return ""
	}
	return s.Labels[LabelCheckout]
}
