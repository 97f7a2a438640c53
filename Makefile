VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -X github.com/presstime/presstime/pkg/program.version=$(VERSION)
GOLANGCI_LINT ?= golangci-lint

.PHONY: help build install run test lint fmt bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the programs into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

install: ## Install the programs into GOBIN (default: ~/go/bin)
	go install -ldflags '$(LDFLAGS)' $(filter-out %/devstack,$(wildcard ./cmd/*))

run: build ## Start PostgreSQL, etcd and two pollers with demo data
	@bin/devstack

test: ## Run the tests, against real servers that they start
	go test -race ./...

lint: ## Check formatting, types and style
	@files=$$(gofmt -l cmd pkg sql test bench); test -z "$$files" || { echo "run 'make fmt' for: $$files"; exit 1; }
	go vet -tags integration ./...
	$(GOLANGCI_LINT) run --build-tags integration ./...
	cd bench && go vet ./... && $(GOLANGCI_LINT) run ./...

fmt: ## Format the Go source
	gofmt -w cmd pkg sql test bench

bench: ## Measure lateness, throughput and failover (ONLY=name,name picks some)
	cd bench && go run . $(if $(ONLY),-only $(ONLY))
