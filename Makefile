LINT_VERSION := 2.12.2
LINT := .tools/golangci-lint-$(LINT_VERSION)
# Linter, vet and tests all compile with -race, so that they share one build cache.
# Debug information, eager collection and checks of SQLite's own pointers only cost time.
RACE := GOGC=400 GORACE=atexit_sleep_ms=0 GOFLAGS="$$(go env GOFLAGS) -race '-gcflags=all=-dwarf=false' \
	'-gcflags=modernc.org/...=-dwarf=false -d=checkptr=0' -ldflags=-w"

.PHONY: dist schema build test bench chaos lint programs

build:
	CGO_ENABLED=0 go build -trimpath -o bin/wilco ./cmd/wilco

TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	scripts/dist $(TARGETS)

# After a change to the keys of wilco.yaml.
schema:
	go test ./cmd/config -count=1 -run CommittedSchema -update-schema

# Installing mostly waits, and so do many tests, so both overlap with other work.
test:
	$(MAKE) -j2 programs lint
	$(RACE) go build -o .tools/wilco-race ./cmd/wilco
	$(RACE) WILCO_TEST_BINARY="$(CURDIR)/.tools/wilco-race" scripts/run-tests

# Times the binary, and pi if that is installed: see docs/performance.md.
bench: build
	WILCO_TEST_BINARY="$(CURDIR)/bin/wilco" go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./tests/bench

# Every crash point, then a fleet under faults: see docs/reliability.md.
SEED ?= 1
chaos: programs
	go test -count=1 -v -timeout 40m ./tests/crash -full
	go test -count=1 -v -timeout 60m ./tests/chaos -seed $(SEED) -turns 1000 -faults 100 -threads 24 -spacing 12 -freeze-bots

lint: $(LINT)
	$(RACE) go vet ./...
	$(RACE) $(LINT) run

programs:
	@scripts/install-test-programs
	@scripts/install-test-peers

# conda-forge's build saves two minutes of compiling, where micromamba is at hand.
$(LINT):
	if command -v micromamba >/dev/null && micromamba create -y -q -p "$(CURDIR)/.tools/conda" -c conda-forge golangci-lint=$(LINT_VERSION); then \
		cp .tools/conda/bin/golangci-lint $@; \
	else \
		GOBIN="$(CURDIR)/.tools" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION) && mv .tools/golangci-lint $@; \
	fi
