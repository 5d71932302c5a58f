# The targets are described in docs/development.md.
GO ?= go
PYTHON := .tools/python/bin/python
JDBC_JAR ?= /usr/share/java/postgresql.jar
# Tests choose their own stores, whatever the shell has been told.
EMBEDDED := env -u TIDELINE_KAFKA -u TIDELINE_LAKE -u TIDELINE_CLICKHOUSE -u TIDELINE_REDIS
# Many tests build the binary, which Go's test cache cannot see. The linter does the vetting.
TEST := $(GO) test -count 1 -vet=off
# The race detector needs a C compiler.
RACE := $(if $(filter 1,$(shell $(GO) env CGO_ENABLED)),-race)
# The packages that have a file for one build tag only.
tagged = $(sort $(dir $(addprefix ./,$(shell grep -rlE --include='*_test.go' '^//go:build .*\b$(1)\b' */))))

.PHONY: build demo test test-stack stack-erasure stack-others test-duckdb test-faults test-clients test-browser test-secure test-upgrade test-upgrade-stack test-debezium test-superset test-yarn chaos chaos-short lint bench bench-peers bench-stream bench-batch bench-queries bench-serving bench-memory bench-pipeline bench-recovery bench-live bench-removal fuzz stack-up stack-down

build:
	$(GO) build -o bin/tideline ./services/tideline

demo: build
	bin/tideline demo

test:
	$(EMBEDDED) $(TEST) $(RACE) -timeout 20m ./...

# These tests wait for the servers, so more run at once than there may be cores. An erasure waits minutes for files to go.
test-stack: stack-up
	infra/stack/up s3
	$(MAKE) -j 2 --output-sync stack-erasure stack-others

ERASURE := ^TestAnErasedPersonIsInNoFile
stack-erasure:
	. .stack/env && $(TEST) -tags stack -timeout 20m -run '$(ERASURE)' ./e2e

stack-others:
	. .stack/env && $(TEST) -tags stack -timeout 20m -p 2 -parallel 5 -skip '$(ERASURE)|^TestOutage|^TestSQLFiles/one_by_one' $(filter-out ./e2e/browser/,$(call tagged,stack))
	. .stack/env && $(TEST) -tags stack -timeout 20m -parallel 8 -run '^TestOutage' ./e2e
	. .stack/env && TIDELINE_LAKE=$$STACK_S3_LAKE $(TEST) -tags stack -timeout 10m -run 'TestALoadIsTakenBack|TestRawDaysExpire|TestRestartLoses' ./e2e
	. .stack/env && $(TEST) -tags stack,browser -timeout 10m -run '^TestOutage' ./e2e/browser

test-duckdb: $(PYTHON)
	$(EMBEDDED) DUCKDB_PYTHON=$(abspath $(PYTHON)) $(TEST) -tags duckdb -timeout 20m $(call tagged,duckdb)

test-faults:
	$(TEST) -v -tags sim -timeout 1h -run Simulation ./services/internal/server -seed $(or $(SEED),1) -faults $(or $(FAULTS),2000) $(FLAGS)

test-clients: $(PYTHON)
	$(EMBEDDED) CLIENTS_PYTHON=$(abspath $(PYTHON)) JDBC_JAR=$(JDBC_JAR) $(TEST) -tags clients -timeout 10m ./e2e/postgres

test-browser:
	$(EMBEDDED) $(TEST) -tags browser -timeout 10m ./e2e/browser

# It starts servers of its own, since it gives them other settings.
test-secure:
	$(TEST) -tags secure -timeout 15m ./e2e/secure

# The last release, which is built from the repository's history.
RELEASE := 7b6f51a
RELEASE_BINARY := .tools/release-$(RELEASE)/tideline
test-upgrade: $(RELEASE_BINARY)
	$(EMBEDDED) $(TEST) -tags upgrade -timeout 10m ./e2e/upgrade -release $(abspath $<)

test-upgrade-stack: $(RELEASE_BINARY) stack-up
	. .stack/env && $(TEST) -tags upgrade,stack -timeout 10m ./e2e/upgrade -release $(abspath $<)

$(RELEASE_BINARY):
	mkdir -p $(@D)/source
	git archive $(RELEASE) | tar -x -C $(@D)/source
	$(GO) build -C $(@D)/source -buildvcs=false -o ../tideline ./services/tideline
	rm -rf $(@D)/source

# The databases do not run as root, so as root name a folder that every user can read.
DEBEZIUM_TOOLS ?= $(CURDIR)/.tools/debezium
test-debezium:
	test -d $(DEBEZIUM_TOOLS)/db || micromamba create -y -q -p $(DEBEZIUM_TOOLS)/db -c conda-forge postgresql=18 mysql-server=9 mysql-client=9
	mvn -q -B -f e2e/debezium/testdata/pom.xml dependency:copy-dependencies -DoutputDirectory=$(DEBEZIUM_TOOLS)/jars
	DEBEZIUM_TOOLS=$(DEBEZIUM_TOOLS) $(TEST) -v -tags debezium -timeout 30m ./e2e/debezium -seed $(or $(SEED),1)

SUPERSET ?= $(CURDIR)/.tools/superset
test-superset:
	test -d $(SUPERSET) || { python3 -m venv $(SUPERSET) && $(SUPERSET)/bin/pip install --quiet apache-superset==6.1.0 psycopg2-binary==2.9.13 flask-caching==2.3.1 rich cachetools; }
	$(EMBEDDED) SUPERSET=$(SUPERSET)/bin/superset $(TEST) -v -tags browser,superset -timeout 15m -run Superset ./e2e/browser

test-yarn: stack-up
	infra/stack/up yarn
	. .stack/env && $(TEST) -v -tags stack,yarn -timeout 30m -run YARN ./e2e; status=$$?; infra/stack/down yarn; exit $$status

# It starts servers of its own, since it restarts them.
chaos:
	$(TEST) -tags chaos -v -timeout 2h ./e2e/chaos -seed $(or $(SEED),1) -faults $(or $(FAULTS),100) $(FLAGS)

chaos-short: stack-up
	. .stack/env && $(TEST) -tags chaos -timeout 15m ./e2e/chaos -faults 12 -restarts=false -full-disk=false

# The linter's cache holds absolute paths, so each checkout has its own.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
lint: $(PYTHON)
	golangci-lint run --build-tags stack,duckdb,browser,chaos,yarn,secure,debezium,upgrade,clients,superset,sim
	cd udf/example && golangci-lint run
	tsc --project serving/internal/web
	$(PYTHON) -m ruff check --no-cache --line-length 140 $$(git ls-files '*.py')
	$(PYTHON) -m mypy --strict --cache-dir .tools/mypy $$(git ls-files '*.py' | grep -v /testdata/)
	shellcheck -x $$(git ls-files '*.sh') $$(git grep -l '^#!/usr/bin/env bash')

bench: $(PYTHON)
	$(GO) run ./bench/decode -python $(PYTHON)

# One after the other, so that each has the machine to itself.
bench-peers:
	$(MAKE) -j 1 --keep-going bench-stream bench-batch bench-pipeline bench-queries

bench-stream: build stack-up .tools/flink/installed .tools/streams/installed
	. .stack/env && $(GO) run ./bench/stream $(FLAGS)

.tools/flink/installed: $(wildcard bench/stream/flink/*.java)
.tools/streams/installed: $(wildcard bench/stream/streams/*.java)
.tools/flink/installed .tools/streams/installed: .tools/%/installed: bench/stream/%/pom.xml
	rm -rf $(@D)
	mvn --quiet --batch-mode --file $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory=$(abspath $(@D))/jars
	javac -Xlint:all,-path,-processing -Werror -proc:none -cp '$(@D)/jars/*' -d $(@D)/classes $(filter %.java,$^)
	touch $@

bench-pipeline: build stack-up $(PYTHON)
	. .stack/env && $(GO) run ./bench/pipeline -python $(PYTHON) $(FLAGS)

bench-queries: build $(PYTHON)
	$(GO) run ./bench/queries -python $(PYTHON) $(FLAGS)

bench-batch: build .tools/spark/installed $(PYTHON)
	$(GO) run ./bench/batch $(FLAGS)

.tools/spark/installed: bench/batch/requirements.txt
	python3 -m venv .tools/spark
	.tools/spark/bin/python -m pip install --quiet -r $<
	touch $@

bench-memory: build
	$(GO) test ./dim -run '^$$' -bench LargeLRU -benchtime 1x
	$(GO) run ./bench/memory $(FLAGS)
	$(GO) test ./batchlayer/internal/engine -run '^$$' -bench HotKey -benchtime 1x

fuzz:
	.ci/fuzz $(or $(FUZZTIME),2m)

bench-serving: build stack-up
	. .stack/env && $(GO) run ./bench/serving $(FLAGS)

bench-live: build
	$(GO) run ./bench/live $(FLAGS)

bench-removal: build
	$(GO) run ./bench/removal $(FLAGS)

bench-recovery: build stack-up
	. .stack/env && $(GO) run ./bench/recovery $(FLAGS)

stack-up:
	infra/stack/up

stack-down:
	infra/stack/down

$(PYTHON): requirements-dev.txt
	python3 -m venv .tools/python
	$(PYTHON) -m pip install --quiet -r requirements-dev.txt
	touch $@
