# The wheel, and its tests in a clean environment and in real Airflow.

# A directory that holds a built tablefile and libduckdb.so, to use in place of building: make wheel BIN_DIR=…
BIN_DIR ?=
UV := $(TOOLS)/bin/uv
KUBERNETES := $(CURDIR)/target/kubernetes/bin
TEST_WHEELS := $(CURDIR)/target/test-wheel
PYTHON_VENVS := $(foreach name,python airflow2 airflow3,target/venv/$(name)/ready)

build_wheel = TABLEFILE_BIN_DIR=$(1) $(TOOLS)/bin/hatchling build --target wheel --directory $(2)
install = $(UV) pip install --quiet --python target/venv/$(1) --reinstall --no-index $(TEST_WHEELS)/*.whl

.PHONY: wheel test-wheel test-python test-airflow test-airflow2 test-airflow3

wheel: $(if $(BIN_DIR),,build) $(DUCKDB) $(TOOLS)/ready
	$(call build_wheel,$(or $(BIN_DIR),target/release),dist)

# The debug binary of `make demo`, so that nothing is compiled twice.
test-wheel: $(DUCKDB) $(TOOLS)/ready
	$(if $(BIN_DIR),,cargo build $(CARGO_FLAGS))
	$(if $(BIN_DIR),,$(call install_duckdb,target/debug))
	rm -rf $(TEST_WHEELS)
	$(call build_wheel,$(or $(BIN_DIR),target/debug),$(TEST_WHEELS))

test-services: test-python test-airflow
test-airflow: test-airflow2 test-airflow3

test-python: test-wheel target/venv/python/ready
	$(call install,python)
	TABLEFILE_TEST_WHEELS=$(TEST_WHEELS) target/venv/python/bin/pytest --quiet python/tests/api

test-airflow2 test-airflow3: test-%: test-wheel target/venv/%/ready $(MINIO) $(KUBERNETES)/kube-apiserver
	$(call install,$*)
	TABLEFILE_TEST_MINIO=$(MINIO) TABLEFILE_TEST_KUBERNETES=$(KUBERNETES) POSTGRES_BIN=$(POSTGRES_BIN) \
		TABLEFILE_TEST_DUCKDB_1_5=$(abspath $(dir $(DUCKDB_1_5))) \
		target/venv/$*/bin/pytest --quiet python/tests/airflow_integration

$(KUBERNETES)/kube-apiserver:
	scripts/conda-install $(CURDIR)/target/kubernetes kubernetes-server=1.34.3 etcd

# These requirement lists are complete. pip would take minutes to resolve them.
$(PYTHON_VENVS): target/venv/%/ready: scripts/requirements/%.txt | $(TOOLS)/ready
	$(UV) venv --quiet --clear --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D) --no-deps --requirement $<
	touch $@
