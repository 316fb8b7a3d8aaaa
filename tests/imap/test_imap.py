"""The binary against Dovecot. The proxy adds faults, and what is known of Gmail's and Exchange's behaviour."""

import base64
import itertools
import json
import re
import subprocess
from pathlib import Path

import pytest
from dovecot import PASSWORD, USER, build_message, start_dovecot
from mock_servers import start_proxy, start_token_endpoint

BINARY = Path(__file__).parents[2] / "target/debug/tablefile"
MAILBOX_NUMBERS = itertools.count()
BODY_FETCH = b"BODY.PEEK[]"
SYNC_FLAGS = ["--mode", "sync", "--state", "state.json", "--partition-by", "dt"]


def build_report(row_id, subject="Report", **options):
    return build_message(subject, {"report.csv": f"dt,id\n2026-07-0{row_id},{row_id}\n"}, day=row_id, **options)


class MailboxRunner:
    """Runs the binary on a new mailbox, through the proxy, and checks that no run shows the secret."""

    def __init__(self, proxy, directory):
        self.server, self.directory = proxy.server, directory
        self.name = f"box{next(MAILBOX_NUMBERS)}"
        self.url = f"imaps://{USER}@localhost:{proxy.port}/{self.name}"
        self.env = {"HOME": str(directory), "TMPDIR": str(directory), "AWS_EC2_METADATA_DISABLED": "true"}
        self.env |= {"SSL_CERT_FILE": self.server.ca_bundle, "TABLEFILE_IMAP_PASSWORD": PASSWORD}
        # This form includes the messages of libraries.
        self.env["RUST_LOG"] = "trace,tablefile=trace"

    def deliver_messages(self, *messages, **options):
        self.server.deliver_messages(self.name, *messages, **options)

    def run_cli(self, *arguments, exit_code=0, **env):
        process = subprocess.run(
            [BINARY, *arguments], cwd=self.directory, env=self.env | env, capture_output=True, text=True, timeout=300
        )
        assert process.returncode == exit_code, process.stderr
        assert "dummy-p" not in process.stdout + process.stderr
        assert base64.b64encode(f"user={USER}".encode()).decode()[:20] not in process.stderr
        return process

    def read_ids(self, *flags, url=None, **env):
        process = self.run_cli("load", url or self.url, "--dest", "-", *flags, **env)
        return sorted(json.loads(line)["id"] for line in process.stdout.splitlines())

    def read_error(self, exit_code, *flags, url=None, **env):
        return self.run_cli("load", url or self.url, "--dest", "-", *flags, exit_code=exit_code, **env).stderr

    def load_to_files(self, *flags):
        """Returns the ids in the destination after the run."""
        self.run_cli("load", self.url, "--dest", "out/", *flags)
        paths = (self.directory / "out").glob("**/data*.json")
        return sorted(json.loads(line)["id"] for path in paths for line in path.read_text().splitlines())

    def delete_mailbox(self):
        with self.server.open_session() as session:
            assert session.delete(self.name)[0] == "OK"

    def get_status(self, item):
        with self.server.open_session() as session:
            return int(re.search(rb"(\d+)\)$", session.status(self.name, f"({item})")[1][0])[1])


@pytest.fixture(name="server", scope="session")
def start_server():
    with start_dovecot() as server:
        yield server


@pytest.fixture(name="proxy")
def create_proxy(server):
    with start_proxy(server) as proxy:
        yield proxy


@pytest.fixture(name="mailbox")
def create_mailbox(proxy, tmp_path):
    return MailboxRunner(proxy, tmp_path)


def test_load_reads_reports_and_changes_no_message(mailbox, proxy):
    attachments = {"Отчёт.csv": "dt,id\n2026-07-02,2\n", "logo.png": b"\x89PNG", "invoice.pdf": b"%PDF-"}
    mailbox.deliver_messages(build_report(1), build_message("Files", attachments), build_message("Thanks", {}))
    mailbox.deliver_messages(build_report(3), flags="(\\Deleted)")
    assert mailbox.read_ids() == [1, 2]
    assert mailbox.read_ids("--filename-pattern", "^Отчёт") == [2]
    assert (mailbox.get_status("UNSEEN"), mailbox.get_status("MESSAGES")) == (4, 4)
    names = {match[1] for line in proxy.commands if (match := re.match(rb"A\d+ (?:UID )?(\w+)", line))}
    assert names == {b"LOGIN", b"EXAMINE", b"SEARCH", b"FETCH"}


def test_row_origin_names_the_message(mailbox):
    mailbox.deliver_messages(build_report(1, "Отчёт"), arrival_time=" 2-Jul-2026 01:00:00 +0200")
    process = mailbox.run_cli("load", mailbox.url, "--dest", "-", "--read-options", '{"row_origin": true}')
    row = json.loads(process.stdout)
    # State files store this name.
    assert row["_file"] == f"{mailbox.url}/2026-07-01T060000Z-377f7ded15785762ad05.eml/report.csv"
    assert (row["_mail_from"], row["_mail_subject"]) == ("acme@example.com", "Отчёт")
    assert [row[key].replace("T", " ") for key in ["_mail_date", "_modified"]] == [
        "2026-07-01 06:00:00",
        "2026-07-01 23:00:00",
    ]


def deliver_varied_reports(mailbox):
    mailbox.deliver_messages(build_report(1, "Отчёт за июль"), arrival_time="01-Jul-2026 23:30:00 +0000")
    mailbox.deliver_messages(
        build_report(2, 'Stock "A" \\ {3} OR ALL', sender="Jörg <stock@example.org>"),
        build_report(3, sender="acme@example.com <not-acme@example.com>"),
        arrival_time="01-Jul-2026 23:30:00 -0100",
    )
    mailbox.deliver_messages(build_report(4, sender="b@example.net"), arrival_time="20-Jul-2026 00:00:00 +0000")


@pytest.mark.parametrize(
    ("flags", "expected_ids", "expected_uids"),
    [
        (["--mail-subject", "отчёт ЗА"], [1], b"1"),
        (["--mail-subject", '"A" \\ {3} OR ALL'], [2], b"2"),
        (["--mail-from", "ACME@example.com"], [1], b"1,3"),
        (["--mail-from", "jörg", "--mail-from", "@example.net", "--mail-subject", "o"], [2, 4], b"2,4"),
        (["--mail-since", "2026-07-02", "--mail-before", "2026-07-10"], [2, 3], b"1,2,3"),
        (["--mail-since", "2026-07-20"], [4], b"4"),
    ],
)
def test_filters_run_on_the_server(mailbox, proxy, flags, expected_ids, expected_uids):
    deliver_varied_reports(mailbox)
    assert mailbox.read_ids(*flags) == expected_ids
    assert proxy.count_commands(b"UID FETCH " + expected_uids + b" (UID RFC822.SIZE INTERNALDATE BODY.PEEK[HEADER") == 1
    assert proxy.count_commands(BODY_FETCH) == len(expected_ids)


def test_load_works_with_ascii_search_and_estimated_sizes_as_on_exchange(mailbox, proxy):
    deliver_varied_reports(mailbox)
    rejection = b" NO [BADCHARSET (US-ASCII)] The specified charset is not supported.\r\n"
    proxy.on_command = lambda line: line.split()[0] + rejection if b"CHARSET" in line else None
    for size in [b"10", b"50000"]:
        proxy.on_response = lambda line, size=size: re.sub(rb"(?<=RFC822.SIZE )\d+", size, line)
        assert mailbox.read_ids("--mail-subject", "Отчёт", "--chunk-size", "1024") == [1]
    assert proxy.count_commands(BODY_FETCH) == 2


@pytest.mark.parametrize("flags", [["--mode", "append", "--state", "state.json"], SYNC_FLAGS])
def test_state_fetches_each_message_once_across_uidvalidity(mailbox, proxy, flags):
    # With row_origin, a file is not skipped for having the bytes of another.
    flags = [*flags, "--read-options", '{"row_origin": true}']
    first, second, third = map(build_report, [1, 2, 3])
    notice = build_message("No report today", {})
    mailbox.deliver_messages(notice)
    assert mailbox.load_to_files(*flags) == []
    mailbox.deliver_messages(first, second)
    assert mailbox.load_to_files(*flags) == [1, 2]
    assert mailbox.load_to_files(*flags) == [1, 2]
    assert proxy.count_commands(BODY_FETCH) == 3

    uid_validity = mailbox.get_status("UIDVALIDITY")
    mailbox.delete_mailbox()
    mailbox.deliver_messages(third, second, notice, arrival_time="09-Jul-2026 06:00:00 +0000")
    assert mailbox.get_status("UIDVALIDITY") != uid_validity
    assert mailbox.load_to_files(*flags) == [1, 2, 3]
    assert proxy.count_commands(BODY_FETCH) == 4


def test_sync_replaces_a_corrected_report_and_rebuilds_from_its_copies(mailbox):
    flags = [*SYNC_FLAGS, "--latest-by", "dt"]
    mailbox.deliver_messages(build_report(1), build_report(2))
    assert mailbox.load_to_files(*flags) == [1, 2]
    mailbox.delete_mailbox()
    correction = build_message("Correction", {"report.csv": "dt,id\n2026-07-01,7\n"})
    mailbox.deliver_messages(correction, arrival_time="05-Jul-2026 06:00:00 +0000")
    assert mailbox.load_to_files(*flags) == [2, 7]
    assert mailbox.load_to_files(*flags, "--sql", "SELECT dt, id * 10 AS id FROM src") == [20, 70]


def test_messages_with_equal_headers_differ_by_their_bodies(mailbox):
    first, second = (build_message("Report", {"a.csv": f"id\n{row_id}\n"}) for row_id in [1, 2])
    mailbox.deliver_messages(first, second, b"Delivered-To: alias@example.com\r\n" + first)
    assert mailbox.read_ids() == [1, 2]


def test_listing_spans_several_fetches_and_a_message_has_its_own_url(mailbox):
    mailbox.deliver_messages(*(build_message(f"No. {index}", {"a.csv": f"id\n{index}\n"}) for index in range(501)))
    result = json.loads(mailbox.run_cli("load", mailbox.url, "--dest", "out/").stdout)
    assert result["rows"]["written"] == 501
    assert len(mailbox.read_ids(url=result["source_files"][0])) == 1


def test_job_file_reads_a_mailbox_with_any_name(mailbox, proxy):
    mailbox.server.deliver_messages('"[Mail]/R&-D &BC8-"', build_report(1))
    source = {"path": f"imaps://{USER}@localhost:{proxy.port}/[Mail]/R&D Я", "password": "${SECRET}"}
    job = {"sources": {"mail": source | {"mail_from": "@example.com"}}, "targets": {"files": {"path": "out/"}}}
    (mailbox.directory / "job.yaml").write_text(json.dumps(job, ensure_ascii=False), encoding="utf-8")
    process = mailbox.run_cli("load", "-c", "job.yaml", SECRET=PASSWORD, TABLEFILE_IMAP_PASSWORD="")
    assert json.loads(process.stdout)["rows"]["written"] == 1


@pytest.mark.parametrize("uses_token", [False, True])
def test_airflow_connection_gives_the_server_and_the_credentials(mailbox, proxy, uses_token):
    mailbox.deliver_messages(build_report(1))
    extra = {"ca_bundle": mailbox.server.ca_bundle} | ({"access_token": PASSWORD} if uses_token else {})
    connection = {"conn_type": "imap", "host": "localhost", "port": proxy.port, "login": USER, "password": PASSWORD}
    env = {"AIRFLOW_CONN_MAIL": json.dumps(connection | {"extra": extra}), "TABLEFILE_IMAP_PASSWORD": "unused"}
    del mailbox.env["SSL_CERT_FILE"]
    assert mailbox.read_ids("--input-conn-id", "mail", url=f"imaps:///{mailbox.name}", **env) == [1]
    assert (proxy.count_commands(b"AUTHENTICATE XOAUTH2") > 0) == uses_token

    error = mailbox.read_error(2, "--input-conn-id", "mail", url="imaps://127.0.0.1/INBOX", **env)
    assert 'is for "localhost"' in error
    env["AIRFLOW_CONN_MAIL"] = json.dumps(connection | {"extra": {"use_ssl": False}})
    assert "always uses TLS" in mailbox.read_error(2, "--input-conn-id", "mail", **env)


@pytest.mark.parametrize("grant_type", ["client_credentials", "refresh_token"])
def test_connection_obtains_an_access_token(mailbox, grant_type):
    mailbox.deliver_messages(build_report(1))
    form = {"client_id": "app", "client_secret": "dummy-password&=", "scope": "mail"}
    form |= {"refresh_token": "dummy-permanent"} if grant_type == "refresh_token" else {}

    def build_response(actual_form):
        if actual_form == form | {"grant_type": grant_type}:
            return 200, {"access_token": PASSWORD}
        return 401, {"error": "invalid_client", "error_description": f"{actual_form['client_secret']} is wrong"}

    with start_token_endpoint(mailbox.server, build_response) as url:
        extra = form | {"token_url": url}
        mailbox.env["AIRFLOW_CONN_MAIL"] = json.dumps({"conn_type": "imap", "password": "unused", "extra": extra})
        assert mailbox.read_ids("--input-conn-id", "mail") == [1]
        form["client_id"] = "another"
        assert "*** is wrong" in mailbox.read_error(5, "--input-conn-id", "mail")


@pytest.mark.parametrize(("variable", "subject"), [("PASSWORD", "password"), ("TOKEN", "token")])
def test_wrong_credentials_are_sent_once_and_never_shown(mailbox, proxy, variable, subject):
    proxy.on_response = lambda line: line.replace(b"Authentication failed", b"dummy-password is wrong")
    error = mailbox.read_error(5, "--log-level", "debug", **{f"TABLEFILE_IMAP_{variable}": "dummy-password"})
    assert f"rejected the {subject}" in error and "*** is wrong" in error
    assert proxy.count_commands(b"A1 ") == 1


def test_rejected_token_with_a_challenge_as_on_gmail_does_not_hang(mailbox, proxy):
    def reject_token(line):
        if b"AUTHENTICATE" in line:
            return b"+ \r\n"
        return b"A1 NO [AUTHENTICATIONFAILED] Invalid\r\n" if line == b"\r\n" else b"+ eyJzdGF0dXMiOiI0MDAifQ==\r\n"

    proxy.on_command = reject_token
    assert "rejected the token" in mailbox.read_error(5, TABLEFILE_IMAP_TOKEN=PASSWORD)


def test_untrusted_server_receives_no_credentials(mailbox, proxy):
    assert "is not trusted" in mailbox.read_error(2, url=mailbox.url.replace("localhost", "127.0.0.1"))
    plain_url = f"imaps://{USER}@localhost:{mailbox.server.plain_port}/INBOX"
    assert "does not use TLS" in mailbox.read_error(2, url=plain_url)
    del mailbox.env["SSL_CERT_FILE"]
    assert "is not trusted" in mailbox.read_error(2)
    assert proxy.commands == []


def test_invalid_settings_are_rejected(mailbox):
    assert "cannot open the mailbox" in mailbox.read_error(2)
    assert "password or token is not set" in mailbox.read_error(2, TABLEFILE_IMAP_PASSWORD="")
    assert "one line of text" in mailbox.read_error(2, "--mail-subject", "a\r\nA9 LOGOUT")
    assert "only to an imaps://" in mailbox.read_error(2, "--mail-subject", "a", url="a.csv")
    purge = ["load", mailbox.url, "--dest", "out/", "--mode", "append", "--state", "state.json", "--purge"]
    assert "cannot be set for a mailbox" in mailbox.run_cli(*purge, exit_code=2).stderr
    assert "can only be read" in mailbox.run_cli("load", "a.csv", "--dest", mailbox.url, exit_code=2).stderr


@pytest.mark.parametrize("trigger", [b"Logged in", b"* SEARCH", b"Subject: ", b"See the attachment"])
def test_dropped_connection_is_retried(mailbox, proxy, trigger):
    mailbox.deliver_messages(build_report(1), build_report(2))
    remaining_drops = [1, 2]

    def drop_connection(line):
        if trigger in line and remaining_drops:
            remaining_drops.pop()
            raise ConnectionResetError
        return line

    proxy.on_response = drop_connection
    assert mailbox.read_ids() == [1, 2]
    assert not remaining_drops


def test_mailbox_that_is_renumbered_during_a_run_is_an_error(mailbox, proxy):
    first, second = build_report(1), build_report(2)
    mailbox.deliver_messages(first)

    def renumber_mailbox(line):
        if BODY_FETCH in line and proxy.count_commands(BODY_FETCH) == 1:
            mailbox.delete_mailbox()
            mailbox.deliver_messages(second, first)
            raise ConnectionResetError

    proxy.on_command = renumber_mailbox
    assert "renumbered" in mailbox.read_error(5)


@pytest.mark.parametrize("trigger", [b"ready", b"* SEARCH", b"See the attachment"])
def test_stalled_server_times_out(mailbox, proxy, trigger):
    mailbox.deliver_messages(build_report(1))
    stalls = []

    def stall_connection(line):
        if trigger in line:
            stalls.append(line)
        # After a stall, only the greeting of the next connection resumes the responses.
        elif b"ready" in line:
            stalls.clear()
        return b"" if stalls else line

    proxy.on_response = stall_connection
    assert "timed out" in mailbox.read_error(5, TABLEFILE_NETWORK_TIMEOUT="0.5")
