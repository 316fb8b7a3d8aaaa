"""The manual's Python blocks run. The Airflow blocks run in airflow_integration/test_doc_examples.py."""

import re
from contextlib import nullcontext
from pathlib import Path

import pytest

from tablefile_cli import TableFileError

ROOT = Path(__file__).parents[3]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCKS = [block for page in PAGES for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("block", [block for block in BLOCKS if "tablefile_cli.airflow" not in block])
def test_doc_example_runs_in_checkout(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for directory in ["examples", "sql"]:
        Path(directory).symlink_to(ROOT / directory)
    monkeypatch.delenv("TABLEFILE_EXTENSION_DIR", raising=False)
    # The action fails to load its database extension, which is not installed here. tests/warehouses runs it in full.
    with pytest.raises(TableFileError, match="extension install") if "run_action" in block else nullcontext():
        exec(block, {})
