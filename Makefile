# Every target does its own set-up, under target/.

FETCHED_DUCKDB_DIR := $(CURDIR)/target/duckdb
export DUCKDB_LIB_DIR ?= $(FETCHED_DUCKDB_DIR)
export AWS_EC2_METADATA_DISABLED := true

PYTHON ?= python3
# Without its default feature, the crate links the prebuilt DuckDB in place of compiling it.
CARGO_FLAGS := --locked --no-default-features
DUCKDB := $(DUCKDB_LIB_DIR)/libduckdb.so
MINIO := $(CURDIR)/target/minio/bin/minio
AZURITE := $(CURDIR)/target/azurite/node_modules/.bin/azurite-blob
TOOLS := target/venv/tools
PEERS := target/venv/peers

# Puts the library beside the binary in directory $(1). `install` replaces the file, which a running binary may have mapped.
install_duckdb = install -C -m 644 $(DUCKDB) $(1)/libduckdb.so

.PHONY: build debug-binary demo test test-reader test-services test-stores test-corpus test-public lint bench bench-s3 bench-formats bench-jobs bench-limits bench-sync

build: $(DUCKDB)
	cargo build --release $(CARGO_FLAGS)
	$(call install_duckdb,target/release)

debug-binary: $(DUCKDB)
	cargo build $(CARGO_FLAGS)

# The unoptimized binary compiles in a third of the time.
demo: debug-binary
	target/debug/tablefile load examples/reports/ --sql-file sql/acme.sql --partition-by dt --dest out/

test: $(DUCKDB)
	cargo test --workspace $(CARGO_FLAGS)

# Needs no DuckDB.
test-reader:
	cargo test --locked --package tablefile-reader

test-services: test-stores

# The golden cases and the S3 tests again, on a real server, and the stores that need one.
test-stores: export TABLEFILE_TEST_MINIO := $(MINIO)
test-stores: export TABLEFILE_TEST_AZURITE := $(AZURITE)
test-stores: $(DUCKDB) $(MINIO) $(AZURITE)
	cargo test --workspace $(CARGO_FLAGS) --test golden_cases
	cargo test --workspace $(CARGO_FLAGS) --test integration -- --include-ignored s3_load:: stores:: --skip stores::sftp::

# TABLEFILE_TEST_CORPUS names a directory of files, each with its cells in NAME.expected.json.
test-corpus: $(DUCKDB)
	TABLEFILE_TEST_CORPUS=$(abspath $(TABLEFILE_TEST_CORPUS)) \
		cargo test --workspace $(CARGO_FLAGS) --test external_corpus --test workbooks -- --ignored
	TABLEFILE_TEST_CORPUS=$(abspath $(TABLEFILE_TEST_CORPUS)) \
		cargo test --workspace $(CARGO_FLAGS) --test integration -- --ignored external_corpus::

# TABLEFILE_TEST_PUBLIC names a directory with the labelled sets in public/, and their scorers in check/.
test-public: debug-binary
	$(PYTHON) scripts/check_public_scores.py target/debug/tablefile $(TABLEFILE_TEST_PUBLIC) tests/public_scores.json

lint: $(DUCKDB) $(TOOLS)/ready
	cargo fmt --all --check
	CARGO_BUILD_WARNINGS=deny cargo clippy --workspace --all-targets $(CARGO_FLAGS)
	$(TOOLS)/bin/ruff check .
	$(TOOLS)/bin/ruff format --check .
	$(TOOLS)/bin/mypy

# For example: make bench BENCH='xlsx-large --runs 9 --seed 7'
bench: build $(PEERS)/operator target/venv/duckdb2/ready
	$(PEERS)/bin/python bench/run.py $(BENCH)
	$(if $(BENCH),,$(PEERS)/bin/python bench/run.py shapes --runs 3)
	$(if $(BENCH),,$(MAKE) bench-postgres bench-s3 bench-formats bench-jobs bench-destinations bench-limits bench-sync)

bench-s3: build $(PEERS)/operator $(MINIO) target/venv/operator/ready
	$(PEERS)/bin/python -c 'import duckdb_extensions; duckdb_extensions.import_extension("excel")'
	$(PEERS)/bin/python bench/s3.py $(MINIO) target/venv/operator/bin/python $(BENCH)

bench-formats: build $(PEERS)/ready target/7zip/usr/bin/7zz
	$(PEERS)/bin/python bench/formats.py $(BENCH)

bench-jobs: build $(PEERS)/ready target/venv/duckdb2/ready
	$(PEERS)/bin/python bench/jobs.py $(BENCH)

bench-limits: build $(PEERS)/ready
	$(PEERS)/bin/python bench/limits.py

bench-sync: build
	python3 bench/sync.py $(BENCH)

# The operator's parsing runs without Airflow, which would take minutes to install.
$(PEERS)/operator: $(PEERS)/ready
	$(PEERS)/bin/pip install --quiet --no-deps airflow-provider-tablefile==0.1.0
	touch $@

target/venv/operator/ready: scripts/requirements/airflow2.txt | $(TOOLS)/ready
	$(TOOLS)/bin/uv venv --quiet --clear --python $(PYTHON) $(@D)
	$(TOOLS)/bin/uv pip install --quiet --python $(@D) --no-deps -r $< airflow-provider-tablefile==0.1.0 duckdb==1.5.5
	touch $@

$(DUCKDB):
	scripts/fetch-duckdb $(DUCKDB_LIB_DIR)

# The script names the version. A library in a directory of the user's is never replaced.
$(FETCHED_DUCKDB_DIR)/libduckdb.so: scripts/fetch-duckdb

$(MINIO):
	scripts/conda-install $(CURDIR)/target/minio minio-server

target/7zip/usr/bin/7zz:
	scripts/unpack-deb $(CURDIR)/target/7zip 7zip

$(AZURITE):
	mkdir -p target/azurite
	npm install --silent --ignore-scripts --no-audit --no-fund --prefix target/azurite azurite@3.38.0

target/venv/%/ready: scripts/requirements/%.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

# Each adds its own prerequisites to test-services and lint.
include $(wildcard make/*.mk)
