# Loads into tables, read back with each database's own Python client. One server runs at a time.

WAREHOUSES := postgres redshift ducklake trino snowflake bigquery locking ducklake_locking timeouts secret_redaction sync_model
WAREHOUSES += network_faults
WAREHOUSE_TESTS := target/venv/warehouses
# Debian's Postgres if it is installed, and else conda-forge's.
POSTGRES_BIN ?= $(or $(lastword $(wildcard /usr/lib/postgresql/*/bin)),$(CURDIR)/target/postgres/bin)
POSTGRES := $(POSTGRES_BIN)/initdb
MYSQL := $(CURDIR)/target/mysql/bin/mysqld
TRINO := $(CURDIR)/target/trino/opt/trino-server
# The DuckLake extension is packaged only for this version, so its tests run the same binary on this library.
DUCKDB_1_5 := target/duckdb-1.5.5/libduckdb.so
PYTHON313 := $(CURDIR)/target/python313/bin/python

.PHONY: test-warehouses $(WAREHOUSES:%=test-%) bench-postgres

test-services: test-warehouses

test-warehouses: $(WAREHOUSES:%=test-%)

test-postgres test-redshift test-locking test-ducklake_locking test-sync_model: $(POSTGRES)
test-ducklake: $(POSTGRES) $(MYSQL) $(AZURITE)
test-ducklake test-ducklake_locking test-sync_model test-timeouts test-secret_redaction: $(DUCKDB_1_5)
test-network_faults: $(POSTGRES) $(DUCKDB_1_5)
test-airflow2 test-airflow3: $(POSTGRES) $(DUCKDB_1_5)
test-trino: $(TRINO)
test-snowflake: target/venv/fakesnow/ready
test-bigquery: target/venv/bigquery/ready

# For example: make test-trino PYTEST='-k merge'
$(WAREHOUSES:%=test-%): test-%: debug-binary $(WAREHOUSE_TESTS)/ready $(MINIO)
	POSTGRES_BIN=$(POSTGRES_BIN) $(WAREHOUSE_TESTS)/bin/pytest -q -p no:cacheprovider tests/warehouses/test_$*.py $(PYTEST)

# MinIO, Postgres and Trino on loopback, for examples/warehouses/from-s3.yaml.
.PHONY: serve
serve: $(WAREHOUSE_TESTS)/ready $(MINIO) $(POSTGRES) $(TRINO)
	POSTGRES_BIN=$(POSTGRES_BIN) $(WAREHOUSE_TESTS)/bin/python tests/warehouses/serve.py

$(DUCKDB_1_5):
	scripts/fetch-duckdb $(@D) 1.5.5

# For example: make bench-postgres BENCH_POSTGRES='csv-large --runs 5'
bench-postgres: build target/venv/postgres-peers/ready $(POSTGRES)
	POSTGRES_BIN=$(POSTGRES_BIN) target/venv/postgres-peers/bin/python bench/postgres.py $(BENCH_POSTGRES)

$(CURDIR)/target/postgres/bin/initdb:
	scripts/conda-install $(CURDIR)/target/postgres postgresql=17

$(MYSQL):
	scripts/conda-install $(CURDIR)/target/mysql mysql-server=9.6

$(TRINO):
	scripts/conda-install $(CURDIR)/target/trino trino-server=434

$(PYTHON313):
	scripts/conda-install $(CURDIR)/target/python313 python=3.13 pip

# The emulator needs a newer Python than the rest.
target/venv/bigquery/ready: override PYTHON := $(PYTHON313)
target/venv/bigquery/ready: | $(PYTHON313)
