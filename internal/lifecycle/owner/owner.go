// Package owner identifies a process in a label, and later checks whether that same process is still running.
package owner

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/docker-harness/docker-harness/sandbox"
)

// place says on which machine, boot and namespace a PID is valid. A field is empty if the system has no such thing.
type place struct {
	host      string // The same across boots.
	boot      string
	namespace string
}

// token identifies one process. Its String form is what is stored in a label.
type token struct {
	place

	pid int
	// start distinguishes the process from a later one with the same PID. Changing the clock does not change it.
	start string
}

// system is the machine on which this process runs.
type system struct {
	place

	// wholeMachine is false in a container, whose host name and machine ID come with its image.
	wholeMachine bool
	uptime       func() (time.Duration, error)
	started      func(pid int) (string, error)
}

var errNoProcess = errors.New("no such process")

var local = sync.OnceValues(readSystem)

// Token returns the label that identifies a running process on this machine.
func Token(pid int) (string, error) {
	sys, err := local()
	if err != nil {
		return "", fmt.Errorf("cannot identify this machine: %w", err)
	}
	start, err := sys.started(pid)
	if err != nil {
		return "", fmt.Errorf("pid %d: %w", pid, err)
	}
	return token{place: sys.place, pid: pid, start: start}.String(), nil
}

// Check reports whether the process that label identifies is still running. age is the age of the labelled object.
// An owner is reported as dead only if there is proof. Otherwise its state is unknown.
func Check(label string, age time.Duration) sandbox.Owner {
	if label == "" {
		return sandbox.Owner{State: sandbox.OwnerNone, Reason: "no owner"}
	}
	t, ok := parse(label)
	if !ok {
		return sandbox.Owner{State: sandbox.OwnerUnknown, Reason: "its owner label cannot be read"}
	}
	sys, err := local()
	if err != nil {
		return t.status(sandbox.OwnerUnknown, "cannot be checked: "+err.Error())
	}
	return sys.check(t, age)
}

func (s system) check(t token, age time.Duration) sandbox.Owner {
	switch {
	case t.boot != s.boot && s.rebootedSince(t, age):
		return t.status(sandbox.OwnerDead, "is gone: this machine has restarted")
	case t.boot != s.boot, t.boot == "" && (t.host == "" || t.host != s.host):
		return t.status(sandbox.OwnerUnknown, "is on another host")
	case t.namespace != s.namespace:
		return t.status(sandbox.OwnerUnknown, "is in another PID namespace")
	}
	start, err := s.started(t.pid)
	switch {
	case t.host != s.host && (err != nil || start != t.start):
		// Machines that were restored from one snapshot of memory share a boot ID.
		return t.status(sandbox.OwnerUnknown, "is on another host, or this one was renamed")
	case errors.Is(err, errNoProcess):
		return t.status(sandbox.OwnerDead, "is gone")
	case err != nil:
		return t.status(sandbox.OwnerUnknown, "cannot be checked: "+err.Error())
	case start != t.start:
		return t.status(sandbox.OwnerDead, "is gone: another process has its pid")
	}
	return t.status(sandbox.OwnerAlive, "is alive")
}

// rebootedSince reports whether a token from another boot was written on this machine before it restarted.
// Clones of one VM share a host ID, so the labelled object must also be older than the current boot.
func (s system) rebootedSince(t token, age time.Duration) bool {
	if t.host == "" || t.host != s.host || t.boot == "" || !s.wholeMachine {
		return false
	}
	uptime, err := s.uptime()
	return err == nil && age > uptime
}

func (t token) status(state sandbox.OwnerState, what string) sandbox.Owner {
	return sandbox.Owner{State: state, PID: t.pid, Reason: fmt.Sprintf("owner (pid %d) %s", t.pid, what)}
}

// String uses only characters that a shell leaves alone.
func (t token) String() string {
	return strings.Join([]string{"v1", strconv.Itoa(t.pid), t.start, t.host, t.boot, t.namespace}, ":")
}

func parse(label string) (token, bool) {
	parts := strings.Split(label, ":")
	if len(parts) != 6 || parts[0] != "v1" {
		return token{}, false
	}
	pid, pidErr := strconv.ParseInt(parts[1], 10, 32)
	_, startErr := strconv.ParseUint(parts[2], 10, 64)
	t := token{pid: int(pid), start: parts[2], place: place{host: parts[3], boot: parts[4], namespace: parts[5]}}
	return t, pidErr == nil && startErr == nil && pid > 0
}

// Machine returns an ID that distinguishes this machine from others that use the same engine. Unlike the host
// in a token, it is never empty: on a machine without a machine ID, it is made from the host name alone.
func Machine() string {
	if sys, _ := local(); sys.host != "" {
		return sys.host
	}
	name, _ := os.Hostname()
	return hostID("", name)
}

// hostID hashes what identifies a machine, since anyone who reaches the engine can read labels.
func hostID(parts ...string) string {
	sum := sha256.Sum256([]byte("docker-harness:" + strings.Join(parts, ":")))
	return hex.EncodeToString(sum[:8])
}
