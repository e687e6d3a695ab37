package config

// Limits are the limits of each sandbox. Zero means no limit.
type Limits struct{ NanoCPUs, MemoryBytes, PIDs int64 }

func (r reader) readLimits(v value) {
	v.readKeys(keys{
		"cpus":   into(&r.Limits.NanoCPUs, r.parsers.CPUs),
		"memory": into(&r.Limits.MemoryBytes, r.parsers.Memory),
		"pids":   into(&r.Limits.PIDs, r.parsers.PIDs),
	})
}
