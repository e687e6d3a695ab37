project: shop
sandboxes:
  image: example.com/agent:1
  keep-failed: 24h
limits:
  memory: 2g
