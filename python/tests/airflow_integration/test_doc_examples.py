"""The manual's blocks for Airflow create DAGs. The others run in api/test_docs.py."""

import re
from pathlib import Path

import pytest
from airflow import DAG
from dag_runner import IS_AIRFLOW_2

ROOT = Path(__file__).parents[3]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCKS = [block for page in PAGES for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("block", [block for block in BLOCKS if "tablefile_cli.airflow" in block])
def test_doc_example_creates_its_tasks(block):
    if IS_AIRFLOW_2:
        block = re.sub(r".*# In Airflow 2: ", "", block)
    with DAG("manual", schedule=None) as dag:
        exec(block, {})
    assert dag.task_ids == re.findall(r'task_id="(\w+)"', block)
