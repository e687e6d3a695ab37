package sandbox

import "time"

// Rules is what a project wants to be kept. With the zero Rules, every sandbox is another project's.
type Rules struct {
	Project string
	// Protect lists the roles whose sandboxes are kept.
	Protect []string
	// MinAge is how long a sandbox stays after the last thing that happened to it.
	MinAge time.Duration
	// KeepFailed is how long a sandbox stays after its command failed.
	KeepFailed time.Duration
	// Idle, if it is set, is how long a sandbox with no live owner or lease may be quiet and still count as in use.
	Idle *time.Duration
	// IgnoreKept disregards keep requests, protected roles and KeepFailed.
	// A sandbox whose facts cannot be read is kept all the same.
	IgnoreKept bool
	// Unsaved says what a removal does about unsaved work. IgnoreKept has no effect on it.
	Unsaved UnsavedRule

	// Unreadable is why some of the project's rules are not known. No sandbox is left over then.
	Unreadable error
	// NameTakenBy, if it is set, is the place of another project that has this name on the engine.
	// The sandboxes with that name are that project's.
	NameTakenBy string
}

// UnknownOwnerPeriod is how long a stopped sandbox is kept if its owner cannot be checked, and so may be alive.
const UnknownOwnerPeriod = 7 * 24 * time.Hour
