# The SFTP store against OpenSSH, whose server runs on loopback as an existing unprivileged user.

OPENSSH := $(CURDIR)/target/openssh

.PHONY: test-sftp bench-sftp

test-services: test-sftp

# The tests get a copy, because the server's user may not be able to enter this directory.
test-sftp: $(DUCKDB) $(OPENSSH)/bin/sshd
	copy=$$(mktemp -d) && trap 'rm -r "$$copy"' EXIT && chmod 755 "$$copy" && \
		cp -a $(OPENSSH)/bin $(OPENSSH)/lib $(OPENSSH)/libexec "$$copy" && \
		TABLEFILE_TEST_OPENSSH="$$copy" \
		cargo test --workspace $(CARGO_FLAGS) --test integration -- --include-ignored stores::sftp::

# For example: make bench-sftp BENCH='--megabytes 50 --runs 5'
bench-sftp: build $(OPENSSH)/bin/sshd
	$(PYTHON) bench/sftp.py $(BENCH)

$(OPENSSH)/bin/sshd:
	scripts/conda-install $(OPENSSH) 'openssh>=10'
