"""What a database behind HTTP must do when a load's last statement is interrupted.

Besides what `conformance` needs, a warehouse has `port`, `build_connection(port)` and `is_cancel_request(request,
commit_request, poll_request)`. One that responds to a statement with its result also has `defer_result(request)`,
which returns a response that asks the client to poll, and the response to that poll.
"""

import re
import signal

import servers
from conformance import NEW_ROWS_SQL, OLD_ROWS_SQL

COMMIT_PATTERN = re.compile(rb"INSERT INTO \S+\W[tT]\d+\W")
# More than the attempts of an ordinary request.
OUTAGE_REQUEST_COUNT = 6


class CommitProxy:
    """Forwards the statement that appends the rows, and responds to the next requests with `poll_statuses`."""

    def __init__(self, warehouse, poll_statuses, on_poll=lambda: None):
        self.warehouse = warehouse
        self.poll_statuses = list(poll_statuses)
        self.on_poll = on_poll
        self.commit_requests = []
        self.poll_requests = []
        self.cancel_requests = []
        self.deferred_response = None

    def __call__(self, request):
        if COMMIT_PATTERN.search(request.body):
            self.commit_requests.append(request)
            if hasattr(self.warehouse, "defer_result"):
                response, self.deferred_response = self.warehouse.defer_result(request)
                return response
        elif self.poll_requests and self.warehouse.is_cancel_request(
            request, self.commit_requests[0], self.poll_requests[0]
        ):
            self.cancel_requests.append(request)
        elif self.commit_requests and request.method == "GET":
            if not self.poll_statuses:
                return self.deferred_response
            self.poll_requests.append(request)
            self.on_poll()
            return self.poll_statuses.pop(), b"", {}


def run_append(table, proxy, *flags):
    table.run_load("replace", OLD_ROWS_SQL).assert_success()
    with servers.start_http_proxy(table.warehouse.port, proxy) as port:
        return table.run_load("append", NEW_ROWS_SQL, *flags, connection=table.warehouse.build_connection(port))


class StatementFaultSuite:
    def test_polling_outlasts_outage(self, table, warehouse):
        """google-cloud-bigquery retries for ten minutes: `_DEFAULT_RETRY_DEADLINE` in its retry.py."""
        table.tablefile.env["TABLEFILE_NETWORK_TIMEOUT"] = "15"
        proxy = CommitProxy(warehouse, [503] * OUTAGE_REQUEST_COUNT)
        run_append(table, proxy).assert_success()
        assert (len(proxy.commit_requests), proxy.poll_statuses, proxy.cancel_requests) == (1, [], [])
        assert len(table.fetch_rows()) == 4

    def test_append_is_not_retryable_when_outcome_is_unknown(self, table, warehouse):
        proxy = CommitProxy(warehouse, [410])
        run_append(table, proxy).assert_failure(6, "is unknown", "check whether")
        assert (len(proxy.commit_requests), len(proxy.cancel_requests)) == (1, 1)

    def test_signal_cancels_running_statement(self, table, warehouse):
        table.run_load("replace", OLD_ROWS_SQL).assert_success()
        proxy = CommitProxy(warehouse, [503] * 100, on_poll=lambda: process.send_signal(signal.SIGTERM))
        with servers.start_http_proxy(warehouse.port, proxy) as port:
            process = table.start_load("append", NEW_ROWS_SQL, connection=warehouse.build_connection(port))
            assert process.wait() == 128 + signal.SIGTERM
            servers.wait_until(lambda: proxy.cancel_requests, timeout_seconds=30)
        # This load removes the staging table.
        table.run_load("replace", OLD_ROWS_SQL).assert_success()
