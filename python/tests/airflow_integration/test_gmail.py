"""The gmail provider's own operators and Google's client run as they are; only the mailbox's responses are mocked."""

import base64
import json

from airflow_provider_gmail.hooks.gmail import GmailHook
from dag_runner import LOGICAL_DATE, DagRun
from googleapiclient.discovery import build
from googleapiclient.http import HttpMockSequence


def build_message(message_id, seconds_ago):
    attachment = {"filename": "Acme July.xlsx", "mimeType": "application/zip", "body": {"attachmentId": "a"}}
    sent = int(LOGICAL_DATE.timestamp() - seconds_ago) * 1000
    return {"id": message_id, "internalDate": str(sent), "payload": {"headers": [], "parts": [attachment]}}


def test_gmail_example_loads_latest_attachment(monkeypatch, workbook, check_acme):
    responses = [
        {"messages": [{"id": "new"}, {"id": "old"}]},
        build_message("new", 60),
        build_message("old", 600),
        {"data": base64.urlsafe_b64encode(workbook).decode()},
        {"data": base64.urlsafe_b64encode(b"a broken workbook, since sent again").decode()},
    ]
    mailbox = HttpMockSequence([({"status": "200"}, json.dumps(response)) for response in responses])
    service = build("gmail", "v1", http=mailbox, static_discovery=True)
    monkeypatch.setattr(GmailHook, "get_conn", lambda hook: service)

    run = DagRun("tablefile_gmail")
    assert run.task_states == {"download": "success", "resolve": "success", "parse": "success"}
    check_acme(run.get_xcom("parse"), "mailed/acme")
    assert run.get_xcom("parse")["source_files"] == ["s3://inbox/gmail/acme/dt=2026-07-31/new/Acme July.xlsx"]
    assert run.dag.max_active_runs == 1
