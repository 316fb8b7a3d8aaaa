# Seeded faults and signals, which CI runs, and fuzzing, which it does not.

FUZZ_TARGETS ?= xlsx_reader other_workbooks markup_workbooks fixed_width number_formats text_readers numbers_and_dates containers connections
FUZZ_SECONDS ?= 600

.PHONY: test-faults lint-fuzz fuzz

test-services: test-faults
lint: lint-fuzz

test-faults: $(DUCKDB)
	cargo test --workspace $(CARGO_FLAGS) --test integration -- --ignored --nocapture --test-threads 5 fault_injection::

lint-fuzz: $(DUCKDB)
	cp Cargo.lock fuzz/
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	CARGO_BUILD_WARNINGS=deny cargo clippy --manifest-path fuzz/Cargo.toml --all-features --target-dir target

# Needs cargo-fuzz. The crate has no unsafe code, so a sanitizer would only slow it down.
fuzz: $(DUCKDB)
	cp Cargo.lock fuzz/
	for target in $(FUZZ_TARGETS); do \
		features=; [ $$target != connections ] || features='--features connections'; \
		mkdir -p fuzz/corpus/$$target; [ ! -d fuzz/seeds/$$target ] || cp fuzz/seeds/$$target/* fuzz/corpus/$$target; \
		LD_LIBRARY_PATH=$(DUCKDB_LIB_DIR) RUSTC_BOOTSTRAP=1 cargo fuzz run --sanitizer none --debug-assertions $$features $$target \
			-- -dict=fuzz/words.dict -max_total_time=$(FUZZ_SECONDS) || exit; \
	done
