#!/usr/bin/env python3
"""Run one peer of formats.py: format_peers.py PEER FILE OUT_DIR [WIDTH ...].

A peer is a reader. Polars does the rest of the job of peers.py. Each imports only the libraries that it needs.
"""

import io
import itertools
import os
import sys
from collections.abc import Callable
from pathlib import Path

import polars as pl
from peers import write_polars_result

SPREADSHEETML = "{urn:schemas-microsoft-com:office:spreadsheet}"
NUMBER_COLUMNS = ("id", "impressions", "clicks", "cost", "revenue")


def convert_text(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Gives columns of text their types, which the peer is told and need not infer."""
    return frame.with_columns(
        pl.col(NUMBER_COLUMNS).cast(pl.Float64, strict=False),
        pl.col("day").str.head(10).str.to_date("%Y-%m-%d"),
        pl.col("updated_at").str.to_datetime(),
        pl.col("active").is_in(["true", "1"]),
    )


def create_frame(rows: list[list[str | None]]) -> pl.LazyFrame:
    schema = {str(name): pl.String for name in rows[0]}
    return convert_text(pl.DataFrame(rows[1:], schema=schema, orient="row").lazy())


def read_html_with_pandas(path: Path, _widths: list[int]) -> pl.LazyFrame:
    import pandas as pd

    return pl.from_pandas(pd.read_html(path, flavor="lxml")[0]).lazy()


def read_html_with_lxml(path: Path, _widths: list[int]) -> pl.LazyFrame:
    from lxml import etree

    rows = []
    for _, row in etree.iterparse(path, tag="tr", html=True):
        rows.append([cell.text for cell in row])
        row.clear()
    return create_frame(rows)


def read_spreadsheetml_with_lxml(path: Path, _widths: list[int]) -> pl.LazyFrame:
    from lxml import etree

    rows = []
    for _, row in etree.iterparse(path, tag=f"{SPREADSHEETML}Row"):
        rows.append([cell[0].text if len(cell) else None for cell in row])
        row.clear()
    return create_frame(rows)


def read_fixed_width_with_pandas(path: Path, widths: list[int]) -> pl.LazyFrame:
    import pandas as pd

    return pl.from_pandas(pd.read_fwf(path, widths=widths)).lazy()


def read_fixed_width_with_polars(path: Path, widths: list[int]) -> pl.LazyFrame:
    with path.open(encoding="utf-8") as file:
        names = file.readline().split()
    lines = pl.scan_csv(
        path, has_header=False, skip_rows=1, separator="\1", quote_char=None, schema={"line": pl.String}
    )
    fields = {
        name: pl.col("line").str.slice(start, width).str.strip_chars()
        for name, start, width in zip(names, itertools.accumulate(widths, initial=0), widths, strict=False)
    }
    return convert_text(lines.select(**fields))


def read_workbook_with_fastexcel(path: Path, _widths: list[int]) -> pl.LazyFrame:
    read_workbook = pl.read_ods if path.suffix == ".ods" else pl.read_excel
    return read_workbook(path).lazy()


def scan_csv_bytes(content: bytes) -> pl.LazyFrame:
    return pl.scan_csv(content, try_parse_dates=True)


def read_archive_with_seven_zip(path: Path, _widths: list[int]) -> pl.LazyFrame:
    import subprocess
    import tempfile

    with tempfile.TemporaryFile() as output:
        subprocess.run([os.environ["SEVEN_ZIP"], "e", "-so", path], check=True, stdout=output)
        output.seek(0)
        return scan_csv_bytes(output.read())


def read_tar_with_python(path: Path, _widths: list[int]) -> pl.LazyFrame:
    import tarfile

    with tarfile.open(path) as archive:
        member = archive.extractfile("report.csv")
        assert member
        return scan_csv_bytes(member.read())


def read_bzip2_with_python(path: Path, _widths: list[int]) -> pl.LazyFrame:
    import bz2

    return scan_csv_bytes(bz2.decompress(path.read_bytes()))


def read_xz_with_python(path: Path, _widths: list[int]) -> pl.LazyFrame:
    import lzma

    return scan_csv_bytes(lzma.decompress(path.read_bytes()))


def read_message_with_python(path: Path, _widths: list[int]) -> pl.LazyFrame:
    import email

    *_, attachment = email.message_from_bytes(path.read_bytes()).walk()
    content = attachment.get_payload(decode=True)
    assert isinstance(content, bytes)
    return scan_csv_bytes(content)


def read_message_with_fast_mail_parser(path: Path, _widths: list[int]) -> pl.LazyFrame:
    from fast_mail_parser import parse_email

    attachments = parse_email(path.read_bytes()).attachments
    return scan_csv_bytes(next(item.content for item in attachments if item.mimetype == "text/csv"))


def read_workbook_with_msoffcrypto(path: Path, _widths: list[int]) -> pl.LazyFrame:
    import msoffcrypto

    package = io.BytesIO()
    with path.open("rb") as file:
        workbook = msoffcrypto.OfficeFile(file)
        workbook.load_key(password=os.environ["TABLEFILE_INPUT_PASSWORD"])
        workbook.decrypt(package)
    return pl.read_excel(package.getvalue()).lazy()


READERS: dict[str, Callable[[Path, list[int]], pl.LazyFrame]] = {
    "pandas.read_html": read_html_with_pandas,
    "lxml-html": read_html_with_lxml,
    "lxml-xml": read_spreadsheetml_with_lxml,
    "pandas.read_fwf": read_fixed_width_with_pandas,
    "polars-slices": read_fixed_width_with_polars,
    "fastexcel": read_workbook_with_fastexcel,
    "7-Zip": read_archive_with_seven_zip,
    "tarfile": read_tar_with_python,
    "bz2": read_bzip2_with_python,
    "lzma": read_xz_with_python,
    "email": read_message_with_python,
    "fast-mail-parser": read_message_with_fast_mail_parser,
    "msoffcrypto": read_workbook_with_msoffcrypto,
}

if __name__ == "__main__":
    source = READERS[sys.argv[1]](Path(sys.argv[2]), [int(width) for width in sys.argv[4:]])
    write_polars_result(source, Path(sys.argv[3]), should_sort=False)
