project: demo
version: 1.0

sandboxes:
  workspace: clone
  keep-failed: 24h

limits: {cpus: 0.5, memory: 128m}
