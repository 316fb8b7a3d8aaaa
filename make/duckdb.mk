# A DuckDB file as a destination. Its conformance suite needs no server, so `make test` runs it.

.PHONY: test-duckdb bench-destinations

test test-warehouses: test-duckdb

test-duckdb: debug-binary target/venv/warehouses/ready
	target/venv/warehouses/bin/pytest -q -p no:cacheprovider tests/warehouses/test_duckdb.py $(PYTEST)

bench-destinations: build $(PEERS)/ready target/venv/duckdb2/ready
	$(PEERS)/bin/python bench/destinations.py $(BENCH)
