"""Dovecot on loopback, with dummy credentials. `make test-imap` unpacks it."""

import contextlib
import grp
import imaplib
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from email.message import EmailMessage
from email.policy import SMTP
from pathlib import Path

INSTALL_DIRECTORY = Path(__file__).parents[2] / "target/dovecot"
COMPILED_DIRECTORY = b"/usr/lib/dovecot"
USER = "reports@example.com"
PASSWORD = 'dummy-pä"ss\\word'
STARTUP_TIMEOUT_SECONDS = 120
CONFIG = """
protocols = imap
listen = 127.0.0.1
base_dir = {root}/run
state_dir = {root}/state
log_path = /dev/stderr
import_environment = LD_LIBRARY_PATH
default_internal_user = {account}
default_internal_group = {group}
default_login_user = {account}
first_valid_uid = 1
ssl_cert = <{root}/server.pem
ssl_key = <{root}/server.key
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:{root}/mail/%u:LAYOUT=fs
mail_fsync = never
mail_max_userip_connections = 100
passdb {{
  driver = passwd-file
  args = {root}/users
}}
userdb {{
  driver = static
  args = home={root}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


def build_message(subject, attachments, sender="Acme <acme@example.com>", day=1):
    message = EmailMessage(policy=SMTP)
    message["From"], message["To"], message["Subject"] = sender, USER, subject
    message["Date"] = f"{day} Jul 2026 09:00:00 +0300"
    message.set_content("See the attachment.")
    for name, content in attachments.items():
        content = content.encode() if isinstance(content, str) else content
        message.add_attachment(content, maintype="application", subtype="octet-stream", filename=name)
    return message.as_bytes()


class Dovecot:
    def __init__(self, root):
        self.root = root
        self.ca_bundle = str(root / "ca.pem")
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            self.port, self.plain_port = first.getsockname()[1], second.getsockname()[1]

    def create_client_context(self):
        return ssl.create_default_context(cafile=self.ca_bundle)

    def create_server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.root / "server.pem", self.root / "server.key")
        return context

    def open_session(self):
        session = imaplib.IMAP4_SSL("localhost", self.port, ssl_context=self.create_client_context(), timeout=60)
        session.authenticate("PLAIN", lambda _: f"\0{USER}\0{PASSWORD}".encode())
        return session

    def deliver_messages(self, mailbox, *messages, arrival_time="01-Jul-2026 06:00:00 +0000", flags=None):
        with self.open_session() as session:
            session.create(mailbox)
            for message in messages:
                status, details = session.append(mailbox, flags, f'"{arrival_time}"', message)
                assert status == "OK", details


def generate_certificates(root):
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    for arguments in [
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
    ]:
        subprocess.run([*command, *arguments.split()], cwd=root, check=True, capture_output=True)


def copy_programs(directory):
    """The programs have their directory compiled in, so the copies get a path of the same length in its place."""
    assert len(bytes(directory)) == len(COMPILED_DIRECTORY)
    shutil.copytree(INSTALL_DIRECTORY / "usr/lib/dovecot", directory, symlinks=True)
    libraries = INSTALL_DIRECTORY.glob("**/*-linux-gnu/*.so*")
    for path in [INSTALL_DIRECTORY / "usr/sbin/dovecot", INSTALL_DIRECTORY / "usr/bin/doveconf", *libraries]:
        shutil.copy(path, directory)
    for path in directory.glob("**/*"):
        if path.is_file() and not path.is_symlink():
            path.write_bytes(path.read_bytes().replace(COMPILED_DIRECTORY, bytes(directory)))


def write_server_files(server, account):
    root = server.root
    copy_programs(root / "dc")
    generate_certificates(root)
    (root / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n", encoding="utf-8")
    names = {"account": account.pw_name, "group": grp.getgrgid(account.pw_gid).gr_name}
    (root / "dovecot.conf").write_text(CONFIG.format(**vars(server), **names))
    for path in [root, root / "server.key"]:
        os.chown(path, account.pw_uid, account.pw_gid)


@contextlib.contextmanager
def start_dovecot():
    is_root = os.geteuid() == 0
    account = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.geteuid())
    with tempfile.TemporaryDirectory(prefix="", dir="/tmp") as directory, tempfile.TemporaryFile("w+") as log:
        root = Path(directory)
        server = Dovecot(root)
        write_server_files(server, account)
        # The server reads its settings through doveconf, which it would look for only in /usr/bin.
        command = [root / "dc/doveconf", "-f", "service=master", "-c", root / "dovecot.conf", "-m", "master", "-e"]
        command += [root / "dc/dovecot", "-F", "-c", root / "dovecot.conf"]
        env = {"LD_LIBRARY_PATH": f"{root}/dc", "DOVECONF_ENV": "1"}
        identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if is_root else {}
        os.fchmod(log.fileno(), 0o666)
        process = subprocess.Popen(command, cwd=root, env=env, stdout=log, stderr=log, **identity)
        try:
            deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
            while True:
                with contextlib.suppress(ConnectionRefusedError), server.open_session():
                    break
                assert process.poll() is None and time.monotonic() < deadline, "Dovecot did not start"
                time.sleep(0.1)
            yield server
        finally:
            process.terminate()
            process.wait(timeout=60)
            log.seek(0)
            print(log.read())
