import json
import sys
from pathlib import Path

from dag_runner import DagRun

sys.path.append(str(Path(__file__).parents[3] / "tests/imap"))

from dovecot import PASSWORD, USER, build_message, start_dovecot  # noqa: E402


def add_imap_connection(server):
    from airflow.models.connection import Connection
    from airflow.utils.session import create_session

    fields = {"host": "localhost", "port": server.port, "login": USER, "password": PASSWORD}
    extra = json.dumps({"ca_bundle": server.ca_bundle})
    with create_session() as session:
        session.add(Connection(conn_id="imap_default", conn_type="imap", extra=extra, **fields))


def test_mailbox_example_loads_each_message_once(check_acme, workbook, read_task_log):
    with start_dovecot() as server:
        add_imap_connection(server)
        server.deliver_messages(
            "INBOX",
            build_message("July", {"acme.xlsx": workbook, "terms.txt": "a"}, sender="reports@acme.example"),
            build_message("Offer", {"prices.xlsx": "not a report"}),
        )
        run = DagRun("tablefile_mailbox")
        assert run.task_states == {"load": "success"}
        check_acme(run.get_xcom("load"), "mailbox/acme")
        assert "dummy-p" not in read_task_log() + run.rendered_fields
        assert DagRun("tablefile_mailbox").task_states == {"load": "skipped"}
