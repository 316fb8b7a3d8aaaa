"""The report of make_inputs.py in other formats. Each function writes one file from the table `report`."""

import html
import itertools
import struct
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path

import duckdb

# The width of each column of the fixed-width file.
WIDTHS = [11, 9, 15, 13, 9, 18, 12, 7, 10, 22, 7, 19]
SERIAL_EPOCH = datetime(1899, 12, 30)
SPREADSHEETML_START = """<?xml version="1.0"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet" xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet">
<Styles><Style ss:ID="date"><NumberFormat ss:Format="Short Date"/></Style>
<Style ss:ID="datetime"><NumberFormat ss:Format="General Date"/></Style></Styles>
<Worksheet ss:Name="Report"><Table>
"""
RELATIONSHIPS = """<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship
Id="rId1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}" Target="{}"/></Relationships>"""


def iterate_rows(select: str = "FROM report") -> Iterator[tuple[object, ...]]:
    """Yields the column names, and then each row."""
    result = duckdb.sql(select)
    yield tuple(result.columns)
    while rows := result.fetchmany(10_000):
        yield from rows


def iterate_text_rows() -> Iterator[tuple[object, ...]]:
    return iterate_rows("SELECT coalesce(COLUMNS(*)::VARCHAR, '') AS '\\0' FROM report")


def write_html(directory: Path) -> None:
    with (directory / "report.html").open("w", encoding="utf-8") as file:
        file.write('<html><head><meta charset="utf-8"></head><body><h1>Report</h1><table>\n')
        for index, row in enumerate(iterate_text_rows()):
            tag = "td" if index else "th"
            file.write(f"<tr>{''.join(f'<{tag}>{html.escape(str(value))}</{tag}>' for value in row)}</tr>\n")
        file.write("</table></body></html>\n")


def write_fixed_width(directory: Path) -> None:
    with (directory / "report.txt").open("w", encoding="utf-8") as file:
        for row in iterate_text_rows():
            file.write("".join(str(value).ljust(width) for value, width in zip(row, WIDTHS, strict=True)) + "\n")


def format_spreadsheetml_cell(value: object) -> str:
    attributes, data_type, text = "", "Number", str(value)
    match value:
        case None:
            return "<Cell/>\n"
        case str():
            data_type, text = "String", html.escape(value)
        case bool():
            data_type, text = "Boolean", str(int(value))
        case date():
            attributes = f' ss:StyleID="{type(value).__name__}"'
            data_type, text = "DateTime", value.strftime("%Y-%m-%dT%H:%M:%S.000")
    return f'<Cell{attributes}><Data ss:Type="{data_type}">{text}</Data></Cell>\n'


def write_spreadsheetml(directory: Path) -> None:
    with (directory / "report.xml").open("w", encoding="utf-8") as file:
        file.write(SPREADSHEETML_START)
        for row in iterate_rows():
            file.write(f"<Row>\n{''.join(map(format_spreadsheetml_cell, row))}</Row>\n")
        file.write("</Table></Worksheet></Workbook>\n")


def encode_record(record_type: int, data: bytes = b"") -> bytes:
    """Encodes a record of [MS-XLSB] that has fewer than 128 bytes."""
    type_bytes = [record_type] if record_type < 128 else [record_type & 127 | 128, record_type >> 7]
    return bytes([*type_bytes, len(data)]) + data


def encode_string(text: str) -> bytes:
    return struct.pack("<I", len(text)) + text.encode("utf-16le")


def encode_cell(column: int, value: object, string_indexes: dict[str, int]) -> bytes:
    match value:
        case str():
            index = string_indexes.setdefault(value, len(string_indexes))
            return encode_record(7, struct.pack("<III", column, 0, index))
        case bool():
            return encode_record(4, struct.pack("<II?", column, 0, value))
        case int() | float():
            return encode_record(5, struct.pack("<IId", column, 0, value))
        case datetime():
            return encode_record(5, struct.pack("<IId", column, 2, (value - SERIAL_EPOCH) / timedelta(days=1)))
        case date():
            return encode_record(5, struct.pack("<IId", column, 1, (value - SERIAL_EPOCH.date()).days))
    return b""


def write_xlsb(directory: Path) -> None:
    """Writes only the records that hold values, because no library writes xlsb."""
    string_indexes: dict[str, int] = {}
    rows = []
    for row_index, row in enumerate(iterate_rows()):
        cells = map(encode_cell, itertools.count(), row, itertools.repeat(string_indexes))
        rows.append(encode_record(0, struct.pack("<I13x", row_index)) + b"".join(cells))
    dimensions = encode_record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(WIDTHS) - 1))
    sheet = encode_record(156, struct.pack("<II", 0, 1) + encode_string("rId1") + encode_string("Report"))
    # General, a date, and a date with a time.
    styles = [encode_record(47, struct.pack("<HH12x", 0, format_id)) for format_id in (0, 14, 22)]
    strings = [encode_record(19, b"\0" + encode_string(text)) for text in string_indexes]
    parts = {
        "_rels/.rels": [RELATIONSHIPS.format("officeDocument", "xl/workbook.bin").encode()],
        "xl/_rels/workbook.bin.rels": [RELATIONSHIPS.format("worksheet", "worksheets/sheet1.bin").encode()],
        "xl/workbook.bin": [encode_record(131), encode_record(143), sheet, encode_record(144), encode_record(132)],
        "xl/styles.bin": [encode_record(617, struct.pack("<I", len(styles))), *styles, encode_record(618)],
        "xl/sharedStrings.bin": [encode_record(159, struct.pack("<II", len(strings), len(strings))), *strings],
        "xl/worksheets/sheet1.bin": [
            *(encode_record(129), dimensions, encode_record(145)),
            *rows,
            *(encode_record(146), encode_record(130)),
        ],
    }
    with zipfile.ZipFile(directory / "report.xlsb", "w", zipfile.ZIP_DEFLATED) as package:
        for name, records in parts.items():
            package.writestr(name, b"".join(records))
