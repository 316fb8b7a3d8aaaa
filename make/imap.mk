# The mail source, against Debian's Dovecot on loopback.

DOVECOT := $(CURDIR)/target/dovecot/usr/sbin/dovecot

.PHONY: test-imap

test-services: test-imap
test-airflow2 test-airflow3: $(DOVECOT)

# For example: make test-imap PYTEST='-k state'
test-imap: debug-binary target/venv/warehouses/ready $(DOVECOT)
	target/venv/warehouses/bin/pytest -q -p no:cacheprovider tests/imap $(PYTEST)

$(DOVECOT):
	scripts/unpack-deb $(CURDIR)/target/dovecot dovecot-core dovecot-imapd
