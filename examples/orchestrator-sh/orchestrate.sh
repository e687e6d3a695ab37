#!/bin/sh
# Runs a task in a sandbox that this script owns, and keeps the sandbox if the task fails.
# Usage: orchestrate.sh TASK
set -eu

run=job-$$
image=$(docker harness images ref)

# On a line of its own, so that a failure stops the script and makes no unlabelled container.
flags=$(docker harness labels --args --owner $$ --run "$run" --role coder --ttl 10m)
eval "docker run -d --init $flags \"\$image\" sleep 3600" >/dev/null

# The lease protects the sandbox from a prune on another host, which cannot see this process.
docker harness sandboxes renew --run "$run" >/dev/null

if ! docker harness shell --run "$run" -c "$1" </dev/null; then
  docker harness sandboxes keep --run "$run" --for 24h --reason "the task failed" >/dev/null
fi

docker harness sandboxes stop --run "$run" >/dev/null
docker harness sandboxes release --run "$run" >/dev/null
docker harness prune -f --run "$run" --min-age 0
