VERSION ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo v0.1.0-dev)
COMMIT ?= $(shell git rev-parse --short=12 HEAD 2>/dev/null || echo unknown)
DOCKER_CONFIG ?= $(HOME)/.docker
DESTDIR ?= bin
# A count, because Go's fuzzer sometimes reports the end of a duration as a failure.
FUZZTIME ?= 50000x
OPERATIONS ?= 10000
SEED ?= 1
# The race detector needs a C compiler. Without one, or with "RACE=", the unit tests run without the detector.
RACE ?= $(if $(shell command -v $(firstword $(shell go env CC))),-race)
MIN_COVERAGE := 60

MODULE := github.com/docker-harness/docker-harness
PLUGIN := docker-harness$(shell go env GOEXE)
LDFLAGS := -s -w -X $(MODULE)/internal/base/version.Version=$(VERSION) -X $(MODULE)/internal/base/version.Commit=$(COMMIT)
GOLANGCI_LINT := bin/tools/golangci-lint-v2.15.0
NFPM := bin/tools/nfpm-v2.48.0
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := bin/tools/apidiff-$(APIDIFF_VERSION)
TAGS := throwaway,release,agents,compat,cluster

export CGO_ENABLED := 0

.PHONY: build install uninstall demo lint cross docs validate-docs dist clean
.PHONY: test test-unit cover test-e2e test-engines test-cluster soak-cluster test-release test-agents test-mcp-clients soak faults fuzz bench
.PHONY: compat compat-commands compat-api compat-behaviour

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
	$(if $(RACE),,@echo 'Running the unit tests without the race detector, which needs a C compiler.' >&2)
	@mkdir -p bin
	CGO_ENABLED=$(if $(RACE),1,0) go test $(RACE) -timeout 5m -coverprofile bin/unit.cover $$(go list ./... | grep -v /e2e)

# "make test cover" runs the unit tests only once.
cover: test-unit
	hack/coverage bin/unit.cover $(MIN_COVERAGE)

test-e2e:
	hack/with-engine $(or $(ENGINE),any) hack/e2e $(TESTFLAGS)

# Sandboxes as pods, on a throwaway cluster. It needs root on Debian, and micromamba.
test-cluster:
	TAGS=cluster hack/with-engine containerd hack/e2e -run '^TestCluster' $(TESTFLAGS)

soak-cluster:
	HARNESS_SOAK_OPERATIONS=$(if $(filter file,$(origin OPERATIONS)),2000,$(OPERATIONS)) HARNESS_SOAK_SEED=$(SEED) \
		$(MAKE) test-cluster TESTFLAGS='-v -timeout 4h -run TestCluster/Soak'

test-release:
	TAGS=release hack/with-engine containerd hack/e2e -run '^TestRelease' $(TESTFLAGS)

# The real agents, from npm, against mock model APIs. It needs root on Debian, npm and micromamba.
test-agents: test-mcp-clients
	$(if $(filter vm,$(ENGINE)),$(error The mocks cannot stand beside the vm engine: choose old, classic or containerd))
	TAGS=agents hack/with-engine $(or $(ENGINE),containerd) hack/e2e -v -run '$(if $(AGENT),^TestAgents$$/$(AGENT),^(TestAgents|TestTutorialWithClaudeCode)$$)' $(TESTFLAGS)

# The MCP Inspector and the agents, from npm, as clients of "docker harness mcp". It needs root on Debian and micromamba.
test-mcp-clients:
	TAGS=agents hack/with-engine $(or $(ENGINE),containerd) hack/e2e -v -run '^TestMCP' $(TESTFLAGS)

$(APIDIFF):
	GOBIN='$(CURDIR)/bin/tools' go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
	mv bin/tools/apidiff $@

# Compares the working tree with each release in hack/releases.
compat: compat-commands compat-api compat-behaviour

compat-commands compat-api: $(APIDIFF)
	APIDIFF='$(CURDIR)/$(APIDIFF)' hack/compat $(@:compat-%=%)

compat-behaviour: $(APIDIFF)
	APIDIFF='$(CURDIR)/$(APIDIFF)' hack/with-engine $(or $(ENGINE),containerd) hack/compat behaviour $(TESTFLAGS)

test-engines:
	for engine in old classic containerd vm; do $(MAKE) test-e2e ENGINE=$$engine || exit; done

soak:
	for engine in $(or $(ENGINE),classic containerd); do \
		HARNESS_SOAK_OPERATIONS=$(OPERATIONS) HARNESS_SOAK_SEED=$(SEED) $(MAKE) test-e2e ENGINE=$$engine TESTFLAGS='-v -timeout 4h -run TestSoak$$$$' || exit; \
	done

faults:
	HARNESS_FAULTS_ONE_IN=1 $(MAKE) test-e2e ENGINE=$(or $(ENGINE),containerd) TESTFLAGS='-v -timeout 4h -run TestFaults'

$(GOLANGCI_LINT):
	GOBIN='$(CURDIR)/bin/tools' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	mv bin/tools/golangci-lint $@

lint: $(GOLANGCI_LINT)
	go vet -tags $(TAGS) ./...
	$(GOLANGCI_LINT) run --build-tags $(TAGS)

# Without optimisation, since this only has to show that they compile. macOS gets the code that Windows does, and "dist" builds it whole.
cross:
	GOOS=windows GOARCH=amd64 go build -gcflags='all=-N -l' -o /dev/null ./cli-plugins/docker-harness
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l' ./internal/lifecycle/owner

# Left alone, shrinking each new input takes up to a minute, in which nothing is tried.
fuzz:
	grep -rH '^func Fuzz' --include '*_test.go' . | sed 's|/[^/]*:func | |; s|(.*||' | \
		while read -r dir name; do go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x "$$dir" || exit; done

bench:
	TAGS=cluster hack/with-engine $(or $(ENGINE),classic) hack/e2e -timeout 6h -run '^$$' -bench '$(or $(ROW),.)' -benchtime 1x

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
