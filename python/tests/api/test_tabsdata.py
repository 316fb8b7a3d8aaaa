"""`AzureBlobSrc`, on local files. The store is selected by `base_path`, and the stores have their own tests."""

import datetime
import os
import shutil
from pathlib import Path

import pytest

from tablefile_cli import run_job
from tablefile_cli.tabsdata import AzureBlobSrc, AzureBlobValidateException, SrcFileFormat

REPORT = Path(__file__).parents[3] / "examples/reports/acme-2026-07.xlsx"


def test_read_returns_one_table_for_each_path_with_its_format_options(tmp_path):
    shutil.copy(REPORT, "book.xlsx")
    Path("app.log").write_text("started\n")
    source = AzureBlobSrc(
        paths=["*.csv", "book.xlsx#1", "app.log"],
        format_cfg={
            SrcFileFormat.CSV: {"has_header": False, "skip_rows": 1},
            SrcFileFormat.EXCEL: {"has_header": True},
        },
    )
    source.validate()
    sales, book, log = source.read(base_path=str(tmp_path))
    assert sales.columns == ["column_1", "column_2", "column_3", "@td.file.path"]
    assert book["@td.file.path"].unique().to_list() == [f"{tmp_path}/book.xlsx#1"]
    assert log.rows() == [("started", f"{tmp_path}/app.log")]
    (pasted,) = AzureBlobSrc([book["@td.file.path"][0]], src_cfg={"tabsdata.src_metadata.drop": True}).read()
    assert pasted.equals(book.drop("@td.file.path"))


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"purge": True}, "purge needs state"),
        ({"format_cfg": {SrcFileFormat.CSV: {"has_header": 1}}}, "true or false"),
        ({"src_cfg": {"tabsdata.typo": 1}}, "tabsdata.typo"),
    ],
)
def test_validate_rejects_invalid_arguments(arguments, text):
    with pytest.raises(AzureBlobValidateException, match=text):
        AzureBlobSrc(["a.csv"], **arguments).validate()


def test_load_purges_only_files_after_initial_last_modified():
    for name, year in [("old.csv", 2020), ("sales.csv", 2024)]:
        Path(name).write_text("a,b\n1,2\n")
        os.utime(name, (0, datetime.datetime(year, 6, 1).timestamp()))
    source = AzureBlobSrc(["*.csv"], initial_last_modified=datetime.datetime(2023, 1, 1), purge=True)
    with pytest.raises(AzureBlobValidateException, match="state"):
        source.read()
    sources = {"files": source.to_source("*.csv", state="state/files.json")}
    result = run_job({"sources": sources, "targets": {"lake": {"path": "out/", "mode": "append"}}})
    assert (result.source_files, result.purged) == (["sales.csv"], 1)
    assert list(Path().glob("*.csv")) == [Path("old.csv")]


def test_paths_cannot_be_string():
    with pytest.raises(AzureBlobValidateException, match="must be a list"):
        AzureBlobSrc("sales.csv")
