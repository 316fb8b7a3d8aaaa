"""The wheel as a user gets it: installed by pip in a new environment, and run outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.fixture(name="prefix", scope="module")
def install_wheel(tmp_path_factory):
    venv_directory = tmp_path_factory.mktemp("wheel") / "an environment"
    (wheel,) = Path(os.environ["TABLEFILE_TEST_WHEELS"]).glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", venv_directory], check=True)
    # With no index, a dependency would fail the install.
    subprocess.run([venv_directory / "bin/pip", "install", "--quiet", "--no-index", wheel], check=True)
    return venv_directory


def run_in_venv(prefix, *command, cwd=None):
    return subprocess.run(command, cwd=cwd, env={"PATH": str(prefix / "bin")}, capture_output=True, text=True)


def test_demo_runs_with_command_on_path(prefix, tmp_path):
    shutil.copytree(ROOT / "examples/reports", tmp_path / "reports")
    shutil.copy(ROOT / "sql/acme.sql", tmp_path)
    demo = "tablefile load reports/ --sql-file acme.sql --partition-by dt --dest out/"
    completed = run_in_venv(prefix, *demo.split(), cwd=tmp_path)
    assert completed.returncode == 0, completed.stderr
    partitions = json.loads(completed.stdout)["partitions"]
    assert partitions
    for partition in partitions:
        rows = [json.loads(line) for line in Path(partition["path"]).read_text().splitlines()]
        assert [row["dt"] for row in rows] == [partition["dt"]] * partition["rows"]


@pytest.mark.parametrize("command", [["tablefile"], ["python", "-m", "tablefile_cli"]])
def test_launcher_returns_exit_code_of_binary(prefix, tmp_path, command):
    (tmp_path / "empty").mkdir()
    assert (
        run_in_venv(prefix, *command, "load", "empty", "--dest", "out", "--skip-on-empty", cwd=tmp_path).returncode
        == 99
    )


def test_binary_loads_the_duckdb_library_of_the_wheel(prefix):
    binary = Path(
        run_in_venv(prefix, "python", "-c", "import tablefile_cli; print(tablefile_cli.binary())").stdout.strip()
    )
    libraries = subprocess.check_output([binary], env={"LD_TRACE_LOADED_OBJECTS": "1"}, text=True)
    assert f"libduckdb.so => {binary.resolve().parent}/libduckdb.so" in libraries


def test_wheel_version_matches_binary_version(prefix):
    version = run_in_venv(prefix, "python", "-c", "import tablefile_cli; print(tablefile_cli.__version__)")
    assert run_in_venv(prefix, "tablefile", "--version").stdout == f"tablefile {version.stdout}"


@pytest.mark.parametrize(
    "file", ["bash-completion/completions/tablefile", "zsh/site-functions/_tablefile", "man/man1/tablefile.1"]
)
def test_completions_and_man_page_are_installed(prefix, file):
    assert "inspect" in (prefix / "share" / file).read_text()


def test_read_import_error_names_extra(prefix):
    completed = run_in_venv(prefix, "python", "-c", "import tablefile_cli; tablefile_cli.read('a.csv')")
    assert "pip install 'tablefile-cli[pandas]'" in completed.stderr


def test_import_has_no_side_effects(prefix):
    script = """
import sys
events = []
sys.addaudithook(lambda event, args: events.append((event, args)))
import tablefile_cli
for event, args in list(events):
    is_data = event == "open" and isinstance(args[0], str) and ".py" not in args[0].rpartition("/")[2]
    if is_data or event.startswith(("subprocess.", "socket.", "os.exec", "tempfile.")):
        print(event, args)
"""
    completed = run_in_venv(prefix, "python", "-c", script)
    assert (completed.returncode, completed.stdout) == (0, ""), completed.stderr
