package backend

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/docker-harness/docker-harness/internal/egress/squid"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Spec describes a sandbox to create.
type Spec struct {
	// Name may be empty, and then the back end makes one up.
	Name   string
	Image  Image
	Labels map[string]string
	Limits sandbox.Limits

	// Entrypoint and Command are the image's own if they are nil.
	Entrypoint []string
	Command    []string
	Env        []string
	// User is NAME, UID[:GID] or "host". If it is empty, the sandbox runs as its image's user.
	User       string
	WorkingDir string
	Streams    Streams

	// Setup is a shell script that runs before the command, until it has succeeded once.
	Setup string
	// Timeout is how long the sandbox may run after each start, whether or not any client is there. Zero means no limit.
	Timeout time.Duration

	Mounts []Mount
	// Caches are shared with the project's other sandboxes that have the same user.
	Caches []Cache
	// Checkout, if it is set, is copied into the sandbox and belongs to its user.
	Checkout *Checkout

	// Network is the network to join. It must be empty if there is a proxy.
	Network string
	Proxy   *Proxy
	// Subnet is the range from which a network that is made for its services gets its addresses.
	Subnet netip.Prefix
	// Authorities are certificates in PEM that its programs are to trust besides those of its image.
	Authorities []byte
	Ports       []Publication
	// Services are created with the sandbox. CompanionRunner.StartCompanions starts them.
	Services []Service

	// Runtime and ShmBytes are the back end's defaults if they are empty.
	Runtime  string
	ShmBytes int64
	Docker   DockerOptions
	Waiting  Waiting
}

// FullCommand is the entrypoint with its arguments. It follows Docker's rule: an entrypoint that is given also drops the image's command.
func (s Spec) FullCommand() []string {
	switch {
	case slices.Equal(s.Entrypoint, []string{""}):
		return s.Command
	case len(s.Entrypoint) > 0:
		return slices.Concat(s.Entrypoint, s.Command)
	case len(s.Command) > 0:
		return slices.Concat(s.Image.Entrypoint, s.Command)
	}
	return slices.Concat(s.Image.Entrypoint, s.Image.Command)
}

// ServiceNames lists the host names of its services.
func (s Spec) ServiceNames() []string {
	names := make([]string, len(s.Services))
	for i, service := range s.Services {
		names[i] = service.Name
	}
	return names
}

// HasAllowlist reports whether its proxy is its only way out.
func (s Spec) HasAllowlist() bool { return s.Proxy != nil && s.Proxy.Allow != nil }

// HasKeys reports whether it gets placeholders.
func (s Spec) HasKeys() bool { return s.Proxy != nil && len(s.Proxy.Keys) > 0 }

// NeedsRelay reports whether its ports must be passed into a closed network.
func (s Spec) NeedsRelay() bool { return s.HasAllowlist() && len(s.Ports) > 0 }

// MountsAt reports whether something is to be mounted at a path in the sandbox.
func (s Spec) MountsAt(target string) bool {
	return slices.ContainsFunc(s.Mounts, func(m Mount) bool { return m.Destination == target })
}

// Home starts a path in a sandbox that is relative to its user's home directory.
const Home = "~"

// Mount is something to mount in a new sandbox. A volume with no source is anonymous.
// The destination is a clean path, which is absolute or starts with Home.
type Mount struct {
	sandbox.Mount

	// Options are what follows the destination in a value of -v or --tmpfs.
	Options string
	// Flag is the value of --mount that it came from, if any, which has its other settings.
	Flag string
	// MustExist refuses a directory that is missing. Docker would create it, for root.
	MustExist bool
}

// Publication asks for a port to be published.
type Publication struct {
	Port     uint16
	Protocol string
	HostIP   netip.Addr
	// HostPort is a number, a range to choose from, or empty for any free port.
	HostPort string
}

// Takes reports whether the publication cannot do without a port of the host.
func (p Publication) Takes(hostIP netip.Addr, hostPort, protocol string) bool {
	overlaps := p.HostIP == hostIP || p.HostIP.Is4() == hostIP.Is4() && (p.HostIP.IsUnspecified() || hostIP.IsUnspecified())
	return p.HasFixedPort() && p.HostPort == hostPort && p.Protocol == protocol && overlaps
}

// HasFixedPort reports whether only one port of the host will do.
func (p Publication) HasFixedPort() bool {
	return p.HostPort != "" && !strings.Contains(p.HostPort, "-")
}

// Service is a container that runs beside one sandbox, which reaches it by its name.
type Service struct {
	Name    string
	Image   Image
	Env     []string
	Command []string
	User    string
	Limits  sandbox.Limits
	// Ready is a command that succeeds in the service once it can be used. It may be nil.
	Ready        []string
	ReadyTimeout time.Duration
}

// DockerOptions are the flags of docker run that mean something only to Docker. Each is written as it is there.
type DockerOptions struct {
	CapAdd, CapDrop, SecurityOptions, ExtraHosts, Groups, Ulimits, GPUs []string

	Hostname string
}

// Image is the image of a new sandbox. A back end that fetches images by itself is given only the reference.
type Image struct {
	Reference string
	ID        string
	// User is the user that the image names.
	User string
	// WorkingDir is the directory that the image names.
	WorkingDir string
	// Platform, if it is set, chooses among the platforms of the image.
	Platform *ocispec.Platform

	// These are the image's own settings.
	Entrypoint, Command, Env, Volumes []string
	StopSignal                        string
	HasHealthCheck, ExposesTCPPort    bool
}

// Streams says how a sandbox's input and output are connected.
type Streams struct {
	Terminal bool
	// Rows and Columns are the terminal's size when the command starts. They are zero if that is not known.
	Rows, Columns uint
	// OpenStdin keeps the standard input open.
	OpenStdin bool
	// Attached is set if a client is going to attach before the sandbox starts.
	Attached bool
}

// Proxy is what a sandbox's requests go through, to enforce its allowlist or to put its keys in.
type Proxy struct {
	squid.Settings

	ImageID string
	// Role is set if the sandbox's role has settings of its own. It gets its own proxy, so that either can be changed alone.
	Role string
}

// Created is a sandbox that has just been created.
type Created struct {
	// Sandbox has its ID, its labels and HasAllowlist. Inspect reads the rest.
	Sandbox Sandbox
	// Notes are remarks from the back end, such as that its kernel cannot enforce a limit.
	Notes []string
	// Problems are likely to make the command fail, such as a mount that its user cannot write to.
	Problems []Problem
	// LacksGit is set if it has a checkout, and its image has no git. Sandbox then has its name too.
	LacksGit bool
}

// Problem is something that is wrong with a new sandbox, and how to fix it.
type Problem struct{ Detail, Fix string }

// NewImage describes an image by the settings that every image format has.
func NewImage(reference, id string, config ocispec.ImageConfig) Image {
	return Image{
		Reference: reference, ID: id, User: config.User, WorkingDir: config.WorkingDir, StopSignal: config.StopSignal,
		Entrypoint: config.Entrypoint, Command: config.Cmd, Env: config.Env, Volumes: slices.Sorted(maps.Keys(config.Volumes)),
	}
}
