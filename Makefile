# Every target installs what it lacks, and says so first. ARGS goes to saltern or go test.
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
NEED := scripts/install-missing.sh
LINTERS := .tools/linters/bin
ASSETS := static/vendor/icons.svg
NFPM := .tools/bin/nfpm
# The Go packages that `make test` tests, slowest first, and the architectures that `make dist` builds.
PACKAGES ?= ./web ./test/soak ./internal/rollout ./...
ARCHES ?= amd64 arm64
VERSION ?= $(shell scripts/version.sh)
# The tests, the linter and the generators share one build, which is quicker to make without inlining.
CHECKED = GOFLAGS="$$(go env GOFLAGS) -gcflags=github.com/saltern/saltern/...=-l $(RACE)"
# The linter does the vetting. Tests often wait, so more of them run at once than there are cores.
GO_TEST = $(CHECKED) go test -vet off -parallel $$(($$(nproc) + 1))

.PHONY: build demo run install dist assets check test test-go test-formula test-needs test-salt soak fuzz bench figures lint linters generate check-generated check-api check-modules

build: $(ASSETS)
	CGO_ENABLED=0 go build -ldflags "-X main.release=$(VERSION)" -o bin/saltern ./cmd/saltern

# NEEDS is named along with node, so that everything is asked for at once.
demo: NEEDS = postgres
demo: build
	@$(NEED) $(NEEDS)
	bin/saltern demo $(ARGS)

# Set SALTERN_SALT_URL, SALTERN_SALT_USERNAME and SALTERN_SALT_PASSWORD, and SALTERN_SALT_CA_FILE for a private CA.
run: NEEDS = $(if $(SALTERN_DATABASE_URL),,postgres)
run: build
	@$(NEED) $(NEEDS)
	bin/saltern serve $(ARGS)

install: build
	install -D bin/saltern "$(DESTDIR)$(PREFIX)/bin/saltern"
	scripts/write-share.sh bin/saltern "$(DESTDIR)$(PREFIX)/share"

dist: build $(NFPM)
	NFPM=$(NFPM) scripts/dist.sh $(VERSION) $(ARCHES)

$(NFPM):
	@echo "Building nfpm in $(@D)"
	CGO_ENABLED=0 GOBIN="$(abspath $(@D))" go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

assets: $(ASSETS)

$(ASSETS): package-lock.json scripts/vendor-assets.mjs templ/ui/icon.go
	@$(NEED) node $(NEEDS)
	npm ci --no-audit --no-fund --ignore-scripts
	node scripts/vendor-assets.mjs

# Tests run again only if their code changed. The quick tag leaves out those that need a browser.
check: lint test-needs
	$(GO_TEST) -tags quick $(ARGS) $(filter-out %/test/soak,$(shell go list $(PACKAGES)))

test: test-go test-formula

# -count 1 is because the soak builds the binary, which the test cache cannot see.
# The race detector would sleep for a second whenever a process ends.
test-go: RACE = -race
test-go: test-needs
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO_TEST) -count 1 -timeout 30m $(ARGS) $(PACKAGES)

test-formula: test-needs
	python3 -m unittest discover -s formula/tests

test-needs: NEEDS = postgres chromium cc python rpm gpg pepper curl jq
test-needs: $(ASSETS)
	@$(NEED) $(NEEDS)

# Tests the Salt on PATH (as root), or the master that SALT_API_BASE_URL, SALT_API_USERNAME and SALT_API_PASSWORD name.
test-salt: $(ASSETS)
	@$(NEED) postgres chromium
	go test -tags realsalt -count 1 -timeout 60m $(ARGS) ./test/realsalt

# Measures the binary on a simulated estate; see docs/performance.md.
bench: build
	@$(NEED) postgres
	go run ./test/bench $(ARGS)

# Every figure of the benchmark's that docs/performance.md gives. It takes about an hour.
figures: build
	@$(NEED) postgres
	go run ./test/bench --minions 1000,10000 --parts pages,weights,exports,master,load,rollout
	go run ./test/bench --minions 500 --years 5
	go run ./test/bench --minions 100000 --parts pages,load --history 31

# Two consoles under 10,000 faults, of which 200 strike real processes. ARGS="-seed 2" deals them differently.
soak: $(ASSETS)
	@$(NEED) postgres
	go test ./test/soak -count 1 -timeout 0 -v -run NothingIsLost -from 6ffa829 -faults 200 -quick-faults 9800 $(ARGS)

# Runs each fuzz test for FUZZTIME. An input that fails is saved under its package's testdata, where `make test` finds it.
FUZZTIME ?= 30s
fuzz:
	@git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | sed 's|/[^/]*:func||' | while read -r package name; do \
		go test "./$$package" -vet off -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit; done

# Its cached findings name files by absolute path, so one shared with another checkout reports what nolint silences.
lint: export GOLANGCI_LINT_CACHE = $(abspath .tools/lint-cache)
lint: linters
	GOGC=300 $(CHECKED) $(LINTERS)/golangci-lint run
	$(LINTERS)/ruff check
	$(LINTERS)/ruff format --check
	$(LINTERS)/mypy

linters: $(LINTERS)/golangci-lint

$(LINTERS)/golangci-lint: scripts/install-linters.sh scripts/ruff.mjs
	scripts/install-linters.sh "$(abspath $(LINTERS)/..)"
	touch $@

generate:
	CGO_ENABLED=0 go tool -modfile tools/go.mod sqlc generate
	go tool templ fmt templ
	go tool templ generate -log-level error
	$(CHECKED) go run ./cmd/saltern write-settings docs/configuration.md
	$(CHECKED) go run ./web/api/writespec docs/openapi.yaml

check-generated:
	@scripts/check-generated.sh

check-api:
	mkdir -p .tools
	$(CHECKED) go run ./web/api/writespec .tools/openapi.yaml
	@scripts/check-api.sh .tools/openapi.yaml

check-modules:
	go mod tidy -diff
	go -C tools mod tidy -diff
	go -C tools/oasdiff mod tidy -diff
