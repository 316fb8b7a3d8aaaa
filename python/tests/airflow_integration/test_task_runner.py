import psutil
import pytest
from dag_runner import FAILURES, DagRun, get_dags_directory

SPECIAL_FILE_NAMES = sorted(
    ['it\'s "quoted".csv', "$(touch made) `id`;.csv", "{{ ds }} {% x %}.csv", "two\nlines.csv", "run.sh"]
)
WORK_DIR = get_dags_directory().parent / "work"


@pytest.fixture(name="run", scope="module")
def run_task_runner_dag():
    # More paths than fit in one argument or variable.
    many = [f"{index:04} {'long name ' * 8}.csv" for index in range(3000)]
    for directory, names in [("many", many + SPECIAL_FILE_NAMES), ("special", SPECIAL_FILE_NAMES)]:
        (WORK_DIR / directory).mkdir(parents=True)
        for index, name in enumerate(names):
            (WORK_DIR / directory / name).write_text(f"dt,n\n2026-07-01,{index}\n")
    return DagRun("task_runner")


def test_input_paths_accept_thousands_of_upstream_paths(run, store):
    assert run.get_xcom("many")["source_files"] == sorted(map(str, (WORK_DIR / "many").iterdir()))
    assert [row["n"] for row in store.read_rows("many/")["s3://lake/many/dt=2026-07-01/2026-07-31.sh"]] == list(
        range(3005)
    )


def test_mapped_file_names_are_passed_unchanged(run, store):
    source_files = sorted(xcom["source_files"] for xcom in run.get_xcoms("mapped"))
    assert source_files == [[str(WORK_DIR / "special" / name)] for name in SPECIAL_FILE_NAMES]
    assert store.read_rows("mapped/") == {
        f"s3://lake/mapped/dt=2026-07-01/{index}.json": [{"dt": "2026-07-01", "n": index}] for index in range(5)
    }


def test_mapped_kwargs_are_not_rendered(run):
    assert run.get_xcom("by_kwargs")["source_files"] == [
        str(WORK_DIR / "special" / name) for name in SPECIAL_FILE_NAMES
    ]


def test_asset_event_is_emitted_only_when_task_writes(run):
    assert run.task_states["empty"] == "skipped"
    assert run.get_xcom("no_rows")["partitions"] == []
    assert sorted(run.asset_events) == [
        ("context", "s3://lake/context"),
        ("job_file", "s3://lake/job"),
        ("many", "s3://lake/many"),
    ]


def test_job_file_and_sql_file_receive_params_and_vars(run, store):
    rows = [{"names": "acme north north 2026-07-31"}]
    assert store.read_rows("context/") == {"s3://lake/context/north-2026-07-31.jsonl": rows}


def test_execution_timeout_stops_binary(store):
    temp = get_dags_directory().parent / "temp"
    temp.mkdir()
    assert DagRun("long_running").task_states == {"long_running": "failed"}
    assert type(FAILURES["long_running"]).__name__ == "AirflowTaskTimeout"
    assert [child for child in psutil.Process().children(recursive=True) if child.name() == "tablefile"] == []
    assert list(temp.iterdir()) == []
    assert store.read_rows("long_running/") == {}


def test_job_file_receives_its_connections(run, store):
    assert run.get_xcom("job_file")["partitions"] == [{"path": "s3://lake/job/2026-07-31.csv", "rows": 1}]
    body = store.client.get_object(Bucket="lake", Key="job/2026-07-31.csv")["Body"].read().decode()
    assert body.splitlines() == ["total", str(run.get_xcom("job_file")["rows"]["read"])]
