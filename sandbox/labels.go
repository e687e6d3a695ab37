package sandbox

// The labels that make a container a sandbox. Only LabelProject is required.
const (
	LabelProject = "harness.project"
	LabelRole    = "harness.role"
	LabelRun     = "harness.run"
	LabelTitle   = "harness.title"
	// LabelWorkdir is the directory that the sandbox was started from, on the machine that started it.
	LabelWorkdir = "harness.workdir"
	// LabelOwner identifies the process that needs the sandbox.
	LabelOwner = "harness.owner"
	// LabelTTL is the length of its lease, such as "8h".
	LabelTTL = "harness.ttl"
	// LabelID is random. It tells a sandbox from a container that inherited the labels from a commit of one.
	LabelID = "harness.id"
)
