"""The operators that run the binary on the worker."""

import contextlib
import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Any

from _tablefile_launcher import get_binary_path

from ..errors import TableFileValidationError
from ..process import BinaryProcess, ProcessResult, serialize_params, serialize_value
from . import assets, connections, lineage, templates
from .base_operator import JOB_KEYS, BaseJobOperator
from .compat import AirflowSkipException, BashOperator
from .failures import convert_task_errors


class BinaryOperator(BashOperator):
    """A BashOperator with a fixed command, so that no value is ever shell text.

    It does not use Airflow's subprocess hook, which mixes the result with the log, drops the error message, and puts
    the child in a process group that the final SIGKILL does not reach.
    """

    _process: BinaryProcess | None = None
    _default_cwd: str | None = None

    def __init__(self, *, append_env: bool = True, **kwargs: Any) -> None:
        super().__init__(bash_command='exec "$@"', append_env=append_env, **kwargs)

    def on_kill(self) -> None:
        if self._process:
            self._process.stop()

    def _run_binary(
        self, context: Any, arguments: Sequence[str], stdin: str, secrets: Mapping[str, str]
    ) -> ProcessResult:
        # The secrets are added after rendering, and are never stored on the operator.
        env = {**self.get_env(context), **templates.build_fallback_date_env(context), **secrets}
        self._process = BinaryProcess(self.log)
        try:
            command = ["bash", "-c", self.bash_command, "tablefile", get_binary_path(), *arguments]
            return self._process.run_command(command, stdin, env, self.cwd or self._default_cwd)
        finally:
            self._process = None

    def _parse_or_skip(self, process_result: ProcessResult) -> dict[str, Any]:
        if process_result.exit_code in self.skip_on_exit_code:
            raise AirflowSkipException(process_result.error or "there is nothing to do")
        return process_result.parse_result()


class TableFileOperator(BaseJobOperator, BinaryOperator):
    """Runs any job, given by keys or by a job file, and pushes its result as a dict."""

    template_fields: Sequence[str] = (*BaseJobOperator.template_fields, "env", "cwd")

    def execute(self, context: Any) -> Any:
        with convert_task_errors(JOB_KEYS):
            return self._record_result(context, self._run_job(context))

    def _find_outlets(self, keys: Mapping[str, Any]) -> list[Any]:
        if self.config is None or any(keys[key] is not None for key in assets.DESTINATION_KEYS):
            return super()._find_outlets(keys)
        if self._subcommand != "load" or "outlets" not in self._derived_asset_fields:
            return []
        return self._find_job_file_outlets(keys)

    def _find_job_file_outlets(self, keys: Mapping[str, Any]) -> list[Any]:
        """The outlets of the job file's targets. Also records the target of each, for `_prepare_asset_events`."""
        outlets = {}
        targets = {}
        # A file that cannot be found, such as one whose name is a template, is reported when the task runs.
        with contextlib.suppress(TableFileValidationError):
            _, path = self._find_file("config", keys["config"])
            variables = self.options.get("vars") if isinstance(self.options, Mapping) else None
            for target, datasets in assets.find_job_file_outlets(path, {**keys, "vars": variables}).items():
                for outlet in (dataset.to_asset() for dataset in datasets):
                    outlets[outlet.uri] = outlet
                    # The event of an asset that several targets share has the changes of the entire run.
                    targets[outlet.uri] = "" if outlet.uri in targets else target
        self._target_by_outlet_uri = targets
        return list(outlets.values())

    def _run_job(self, context: Any) -> dict[str, Any]:
        keys, secrets = connections.resolve_connections(self._build_job_keys(context), self.log)
        if self.outlets and self._subcommand == "load":
            # Equal bytes that were written later come from a failed attempt, which sent no event.
            previous_end = context.get("prev_end_date_success")
            if isinstance(previous_end, datetime.datetime):
                keys["announced_until"] = previous_end.isoformat()
        missing_conn_ids = []
        if "config" in keys:
            _, keys["config"] = self._find_file("config", keys["config"])
            self._default_cwd = os.path.dirname(keys["config"])
            for conn_id in self._list_job_file_conn_ids(keys, context):
                exported = connections.export_connection(conn_id)
                secrets = {**exported, **secrets}
                # Not yet an error: it may belong to an entry that this run does not use.
                if not exported:
                    missing_conn_ids.append(conn_id)
        process_result = self._run_binary(context, [self._subcommand, "--params", "-"], serialize_params(keys), secrets)
        return self._parse_or_skip(connections.rewrite_missing_connection_error(process_result, missing_conn_ids))

    def _list_job_file_conn_ids(self, keys: Mapping[str, Any], context: Any) -> list[str]:
        """The connections that any entry of the job file names."""
        validation_keys = (
            keys if self._subcommand == "load" else {key: keys[key] for key in ("config", "params", "vars")}
        )
        process_result = self._run_binary(
            context, ["validate", "--params", "-", "--json"], serialize_params(validation_keys), {}
        )
        if process_result.exit_code != 0:
            self.log.warning("the job file's connections are not known: %s", process_result.error)
            return []
        return list(process_result.parse_result()["conn_ids"])


class TableFileToS3Operator(TableFileOperator):
    """Reads reports and writes jsonl partitions to S3, with the arguments of airflow-provider-tablefile's operator."""

    def __init__(
        self,
        *,
        aws_conn_id: str | None,
        input_paths: str | Sequence[str] | None = None,
        input_format: str,
        partition_by: str,
        dest_bucket: str,
        dest_prefix: str,
        filename: str,
        sql: str | None = None,
        sql_file: str | None = None,
        read_options: Mapping[str, Any] | None = None,
        filename_pattern: str | None = None,
        source: str | None = None,
        fail_on_empty: bool = False,
        **kwargs: Any,
    ) -> None:
        required = {
            **({"input_paths": input_paths} if kwargs.get("glob") is None else {}),
            "input_format": input_format,
            "partition_by": partition_by,
            "dest_bucket": dest_bucket,
            "dest_prefix": dest_prefix,
            "filename": filename,
            "fail_on_empty": fail_on_empty,
        }
        _validate_required_arguments(required)
        optional = {
            "input_paths": input_paths,
            "aws_conn_id": aws_conn_id,
            "sql": sql,
            "sql_file": sql_file,
            "read_options": read_options,
            "filename_pattern": filename_pattern,
            "source": source,
        }
        # An explicit None overrides default_args that are meant for other tasks, such as a sensor's mode.
        unset = dict.fromkeys((*JOB_KEYS, "options", "env", "cwd"))
        super().__init__(**{**unset, **required, **optional, **kwargs})


def _validate_required_arguments(required: Mapping[str, Any]) -> None:
    """Raises the errors that airflow-provider-tablefile's operator raises when a DAG is parsed."""
    for key, value in required.items():
        if value is None:
            raise TableFileValidationError(f"{key} must not be None")
    if required["input_format"] not in ("xlsx", "csv", "json"):
        raise TableFileValidationError('input_format must be "xlsx", "csv" or "json"; TableFileOperator reads more')
    column = required["partition_by"]
    if not (isinstance(column, str) and column.isascii() and column.isidentifier()) or column in ("path", "rows"):
        raise TableFileValidationError(f"partition_by must be an ASCII identifier, and not path or rows: {column!r}")
    if not isinstance(required["fail_on_empty"], bool):
        raise TableFileValidationError("fail_on_empty must be True or False")


class TableFilePlanOperator(TableFileOperator):
    """Splits the inputs into lists of similar size. Its XCom is for `TableFileOperator.partial(...).expand_kwargs`."""

    def __init__(self, *, shards: int, sample: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shards = shards
        self.sample = sample

    def execute(self, context: Any) -> Any:
        shards = super().execute(context)["shards"]
        self._result = {"source_files": [path for shard in shards for path in shard["input_paths"]]}
        return shards

    @property
    def _subcommand(self) -> str:
        return "plan"

    def _build_job_keys(self, context: Any) -> dict[str, Any]:
        sample = {} if self.sample is None else {"sample": self.sample}
        return {**super()._build_job_keys(context), "shards": self.shards, **sample}


class TableFileMergeOperator(BinaryOperator):
    """Checks that all shards ran and agree on types, deletes stale shard files, and pushes one result."""

    template_fields: Sequence[str] = ("results", "env", "cwd")
    template_ext: Sequence[str] = ()
    ui_color = BaseJobOperator.ui_color

    _result: Mapping[str, Any] | None = None

    def __init__(
        self,
        *,
        results: Sequence[Mapping[str, Any]],
        aws_conn_id: str | None = None,
        dest_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.results = results
        self.aws_conn_id = aws_conn_id
        self.dest_conn_id = dest_conn_id

    def execute(self, context: Any) -> Any:
        with convert_task_errors(JOB_KEYS):
            self._result = self._merge_results(context)
        assets.set_event_extras(context, self.outlets, self._result)
        return self._result

    def _merge_results(self, context: Any) -> dict[str, Any]:
        conn_ids = {"aws_conn_id": self.aws_conn_id, "dest_conn_id": self.dest_conn_id}
        keys, secrets = connections.resolve_connections(conn_ids, self.log)
        flags = [f"--{key.replace('_', '-')}={conn_id}" for key, conn_id in keys.items() if conn_id is not None]
        process_result = self._run_binary(
            context, ["merge", "-", *flags], serialize_value("results", self.results), secrets
        )
        return self._parse_or_skip(process_result)

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        return lineage.build_result_lineage(self._result or {})
