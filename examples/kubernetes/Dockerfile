# The image of the CronJob. In a clone, run "make build", and then:
#
#   docker build -f examples/kubernetes/Dockerfile -t REGISTRY/docker-harness --push bin
#
# The base can be any image that has git.
ARG BASE=buildpack-deps:scm
FROM $BASE
COPY docker-harness /usr/bin/
