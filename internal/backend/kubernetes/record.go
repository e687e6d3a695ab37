package kubernetes

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/docker-harness/docker-harness/internal/backend/kubernetes/supervisor"
)

// This file has what the plugin stores on a pod.

// format is the version of every annotation's value. A sandbox or a mark with another is kept.
const format = 1

// Labels serve only to select objects, since their values are too short to hold a title or an owner.
const (
	labelID = "harness.sandbox"
	// labelMarked is on each pod that has ever had a mark, so that a listing of marks can leave out the others.
	labelMarked = "harness.marked"
	// labelMarkOf is on the ConfigMap of each mark that is not about a sandbox, and names its project.
	labelMarkOf = "harness.mark-of"
)

const (
	annotationSandbox = "harness.sandbox"
	annotationRun     = "harness.run"
	annotationEnding  = "harness.ending"
	annotationPaused  = "harness.paused"
	// The ID of a mark follows these prefixes.
	annotationMark = "mark.harness/"
	annotationExec = "exec.harness/"
)

// The containers of every sandbox. Each service has one more, with servicePrefix before its name.
const (
	sandboxContainer  = "sandbox"
	reporterContainer = "reporter"
	servicePrefix     = "service-"
)

// creationRecord is written once, with the pod.
type creationRecord struct {
	Format int
	// Created is finer than the pod's own time, which is in whole seconds.
	Created time.Time
	// Image is the reference that was asked for. The pod has the digest.
	Image, StopSignal string
	Labels            map[string]string
	// ReadyTimeouts are those of its services, by their names.
	ReadyTimeouts map[string]time.Duration `json:",omitempty"`
}

// runRecord is written just before each run of the command, so that a sandbox never runs without showing it.
type runRecord struct {
	Run     int
	Started time.Time
	// Restarts is how often the container had been restarted by then. One more restart ends the run.
	Restarts int32
}

// endingRecord is written by a client that has seen a run end, since the pod's status takes a second or more to show that.
type endingRecord struct {
	supervisor.Ending

	Finished time.Time
}

func encode[T any](record T) *string {
	// These records have no value that JSON could refuse.
	encoded, _ := json.Marshal(record) //nolint:errchkjson // See above.
	return new(string(encoded))
}

// decode gives the zero record if the annotation is absent.
func decode[T any](pod *corev1.Pod, annotation string) (record T, _ error) {
	if written, present := pod.Annotations[annotation]; present {
		if err := json.Unmarshal([]byte(written), &record); err != nil {
			return record, fmt.Errorf("reading its annotation %s: %w", annotation, err)
		}
	}
	return record, nil
}

func newID() string {
	id := make([]byte, 16)
	_, _ = rand.Read(id)
	return hex.EncodeToString(id)
}

func isID(s string) bool { return len(s) == 32 && strings.Trim(s, "0123456789abcdef") == "" }

// labelValue is the text itself if a label can hold it, and otherwise a digest of it.
func labelValue(text string) string {
	if len(validation.IsValidLabelValue(text)) == 0 {
		return text
	}
	return shortDigest(text)
}

func shortDigest(text string) string {
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:16])
}
