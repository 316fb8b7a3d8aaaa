"""The report of make_inputs.py in containers. Each function writes one file from the table `report`."""

import subprocess
import tempfile
from collections.abc import Callable
from email.message import EmailMessage
from pathlib import Path

import duckdb
from make_inputs import write_workbook

# `make bench-formats` unpacks it.
SEVEN_ZIP = Path(__file__).resolve().parents[1] / "target/7zip/usr/bin/7zz"
PASSWORD = "dummy-password"


def write_csv(directory: str) -> Path:
    path = Path(directory) / "report.csv"
    duckdb.sql("FROM report").write_csv(str(path))
    return path


def create_archive_writer(name: str, *options: str) -> Callable[[Path], None]:
    """7-Zip takes the format from the suffix of `name`."""

    def write_archive(directory: Path) -> None:
        with tempfile.TemporaryDirectory() as temp_directory:
            command = [str(SEVEN_ZIP), "a", *options, str(directory / name), str(write_csv(temp_directory))]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return write_archive


def write_message(directory: Path) -> None:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "a@example.com", "b@example.com", "Report"
    message.set_content("See the attachment.")
    with tempfile.TemporaryDirectory() as temp_directory:
        content = write_csv(temp_directory).read_bytes()
    message.add_attachment(content, maintype="text", subtype="csv", filename="report.csv")
    (directory / "report.eml").write_bytes(message.as_bytes())


def write_encrypted_workbook(directory: Path) -> None:
    from msoffcrypto.format.ooxml import OOXMLFile

    with tempfile.TemporaryDirectory() as temp_directory:
        path = Path(temp_directory) / "report.xlsx"
        write_workbook("FROM report", path)
        with path.open("rb") as source, (directory / "report.xlsx").open("wb") as output:
            OOXMLFile(source).encrypt(PASSWORD, output)
