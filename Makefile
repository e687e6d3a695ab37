VERSION ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo v0.1.0-dev)
COMMIT ?= $(shell git rev-parse --short=12 HEAD 2>/dev/null || echo unknown)
DOCKER_CONFIG ?= $(HOME)/.docker
DESTDIR ?= bin
# A count, because Go's fuzzer sometimes reports the end of a duration as a failure.
FUZZTIME ?= 50000x
OPERATIONS ?= 10000
SEED ?= 1

MODULE := github.com/docker-harness/docker-harness
PLUGIN := docker-harness$(shell go env GOEXE)
LDFLAGS := -s -w -X $(MODULE)/internal/base/version.Version=$(VERSION) -X $(MODULE)/internal/base/version.Commit=$(COMMIT)
GOLANGCI_LINT := bin/tools/golangci-lint-v2.15.0
NFPM := bin/tools/nfpm-v2.48.0
TAGS := throwaway,release,agents

export CGO_ENABLED := 0

.PHONY: build install uninstall demo test test-unit test-e2e test-engines test-release test-agents soak faults lint cross fuzz bench docs validate-docs dist clean

build:
	go build -ldflags '$(LDFLAGS)' -o '$(DESTDIR)/$(PLUGIN)' ./cli-plugins/docker-harness

install: build
	mkdir -p '$(DOCKER_CONFIG)/cli-plugins'
	install -m 755 '$(DESTDIR)/$(PLUGIN)' '$(DOCKER_CONFIG)/cli-plugins/$(PLUGIN)'

uninstall:
	rm -f '$(DOCKER_CONFIG)/cli-plugins/$(PLUGIN)'

demo: install
	hack/with-engine any hack/demo

test: test-unit test-e2e

test-unit:
	go test $$(go list ./... | grep -v /e2e)

test-e2e:
	hack/with-engine $(or $(ENGINE),any) hack/e2e $(TESTFLAGS)

test-release:
	TAGS=release hack/with-engine containerd hack/e2e -run '^TestRelease' $(TESTFLAGS)

# The real agents, from npm, against mock model APIs. It needs root on Debian, npm and micromamba.
test-agents:
	$(if $(filter vm,$(ENGINE)),$(error The mocks cannot stand beside the vm engine: choose old, classic or containerd))
	TAGS=agents hack/with-engine $(or $(ENGINE),containerd) hack/e2e -v -run '^TestAgents$$/$(AGENT)' $(TESTFLAGS)

test-engines:
	for engine in old classic containerd vm; do $(MAKE) test-e2e ENGINE=$$engine || exit; done

soak:
	for engine in $(or $(ENGINE),classic containerd); do \
		HARNESS_SOAK_OPERATIONS=$(OPERATIONS) HARNESS_SOAK_SEED=$(SEED) $(MAKE) test-e2e ENGINE=$$engine TESTFLAGS='-v -timeout 4h -run TestSoak$$$$' || exit; \
	done

faults:
	HARNESS_FAULTS_ONE_IN=1 $(MAKE) test-e2e ENGINE=$(or $(ENGINE),containerd) TESTFLAGS='-v -run TestFaults'

$(GOLANGCI_LINT):
	GOBIN='$(CURDIR)/bin/tools' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	mv bin/tools/golangci-lint $@

lint: $(GOLANGCI_LINT)
	go vet -tags $(TAGS) ./...
	$(GOLANGCI_LINT) run

# Without optimisation, since this only has to show that they compile. macOS gets the code that Windows does, and "dist" builds it whole.
cross:
	GOOS=windows GOARCH=amd64 go build -gcflags='all=-N -l' -o /dev/null ./cli-plugins/docker-harness
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l' ./internal/lifecycle/owner

# Left alone, shrinking each new input takes up to a minute, in which nothing is tried.
fuzz:
	grep -rH '^func Fuzz' --include '*_test.go' . | sed 's|/[^/]*:func | |; s|(.*||' | \
		while read -r dir name; do go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x "$$dir" || exit; done

bench:
	hack/with-engine $(or $(ENGINE),classic) hack/e2e -run '^$$' -bench '$(or $(ROW),.)' -benchtime 1x

docs:
	go run ./hack/docs docs/reference

validate-docs:
	fresh=$$(mktemp -d) && go run ./hack/docs "$$fresh" && diff -ru docs/reference "$$fresh" && rm -r "$$fresh" || \
		{ echo 'The reference pages are stale: run "make docs".' >&2; exit 1; }

$(NFPM):
	GOBIN='$(CURDIR)/bin/tools' go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
	mv bin/tools/nfpm $@

dist: $(NFPM)
	NFPM=$(NFPM) VERSION=$(VERSION) LDFLAGS='$(LDFLAGS)' hack/dist

clean:
	rm -rf bin dist
