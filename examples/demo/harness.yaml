project: demo
version: 1.0

sandboxes:
  protect: [architect]
  keep-failed: 24h
