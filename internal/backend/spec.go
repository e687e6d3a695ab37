package backend

import (
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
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

	// Binds are volumes and directories in the syntax of docker run -v, with absolute paths.
	Binds []string
	// AnonymousVolumes are paths in the sandbox that each get a new volume.
	AnonymousVolumes []string
	// Checkout, if it is set, is copied into the sandbox and belongs to its user.
	Checkout *Checkout

	// Network is the network to join. It must be empty if there is an allowlist.
	Network   string
	Allowlist *Allowlist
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

// Allowlist is the hosts that a sandbox may reach, with the image of the proxy that enforces them.
type Allowlist struct {
	Hosts        allowlist.List
	ProxyImageID string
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
