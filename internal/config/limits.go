package config

// Limits are the limits of each sandbox. Zero means no limit.
type Limits struct{ NanoCPUs, MemoryBytes, PIDs int64 }

func (c *Config) readLimits(v value) {
	v.read(keys{
		"cpus":   into(&c.Limits.NanoCPUs, c.parsers.CPUs),
		"memory": into(&c.Limits.MemoryBytes, c.parsers.Memory),
		"pids":   into(&c.Limits.PIDs, c.parsers.PIDs),
	})
}
