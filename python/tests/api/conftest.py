from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def write_sales_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sales.csv").write_text("dt,code,amount\n2026-07-02,007,5\n2026-07-01,010,2\n2026-07-02,011,\n")
