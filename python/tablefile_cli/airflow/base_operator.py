"""A job's keys as an operator's arguments, and the validation that needs Airflow's context."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from ..errors import TableFileValidationError
from . import assets, lineage, templates
from .compat import AirflowSkipException, BaseOperator, XComArg

TEMPLATED_KEYS = (
    "input_paths",
    "glob",
    "filename_pattern",
    "sql",
    "sql_file",
    "dest_bucket",
    "dest_prefix",
    "filename",
    "source",
    "read_options",
    "contract",
    "dest",
    "dest_file",
    "table",
    "config",
    "target",
    "transform",
    "source_set",
    "target_set",
    "action",
    "action_set",
    "state",
    "latest_by",
    "reload",
    "forget",
)
# The arguments that `options` may hold instead.
OPTION_KEYS = (
    "state",
    "latest_by",
    "reload",
    "forget",
    "purge",
    "allow_shrink",
    "allow_duplicate_files",
    "evolve_schema",
    "omit_partition_columns",
    "max_bad_files",
    "fail_on_warning",
)
JOB_KEYS = (
    *TEMPLATED_KEYS,
    *(key for key in OPTION_KEYS if key not in TEMPLATED_KEYS),
    "input_format",
    "partition_by",
    "output_format",
    "mode",
    "merge_keys",
    "fail_on_empty",
    "skip_on_empty",
    "shard",
    "aws_conn_id",
    "input_conn_id",
    "dest_conn_id",
)
BUCKET_ROOT_PATTERN = re.compile(r"\w+://[^/]*/*")
LIST_REPR_PATTERN = re.compile(r"""\s*\[(["'].*["'])?\]\s*""", re.DOTALL)


class BaseJobOperator(BaseOperator):
    """Each argument is the key of that name in `tablefile load --params`; `options` holds any other keys."""

    template_fields: Sequence[str] = (*TEMPLATED_KEYS, "options")
    template_fields_renderers = {"sql": "sql", "read_options": "json", "options": "json"}
    # No value is treated as the path of a template, whatever its suffix.
    template_ext: Sequence[str] = ()
    ui_color = "#d9f0e3"

    _assigned_fields: frozenset[str] = frozenset()
    _upstream_values: Sequence[object] = ()
    # Those of "inlets" and "outlets" that the DAG leaves to the operator.
    _derived_asset_fields: frozenset[str] = frozenset()
    _target_by_outlet_uri: Mapping[str, str] = {}
    _dated_fields: frozenset[str] = frozenset()
    _result: Mapping[str, Any] | None = None

    def __init__(
        self,
        *,
        input_paths: str | Sequence[str] | None = None,
        glob: str | Sequence[str] | None = None,
        input_format: str | None = None,
        filename_pattern: str | None = None,
        read_options: Mapping[str, Any] | None = None,
        contract: str | Mapping[str, Any] | None = None,
        source: str | None = None,
        sql: str | None = None,
        sql_file: str | None = None,
        partition_by: str | Sequence[str] | None = None,
        dest: str | None = None,
        dest_file: str | None = None,
        dest_bucket: str | None = None,
        dest_prefix: str | None = None,
        filename: str | None = None,
        output_format: str | None = None,
        table: str | None = None,
        mode: str | None = None,
        merge_keys: Sequence[str] | None = None,
        fail_on_empty: bool | None = None,
        skip_on_empty: bool | None = None,
        shard: str | None = None,
        state: str | None = None,
        latest_by: str | None = None,
        reload: bool | str | None = None,
        forget: str | Sequence[str] | None = None,
        purge: bool | None = None,
        allow_shrink: bool | None = None,
        allow_duplicate_files: bool | None = None,
        evolve_schema: bool | None = None,
        omit_partition_columns: bool | None = None,
        max_bad_files: int | float | str | None = None,
        fail_on_warning: bool | str | Sequence[str] | None = None,
        config: str | None = None,
        target: str | None = None,
        transform: Sequence[str] | None = None,
        source_set: Mapping[str, Any] | None = None,
        target_set: Mapping[str, Any] | None = None,
        action: str | None = None,
        action_set: Mapping[str, Any] | None = None,
        aws_conn_id: str | None = None,
        input_conn_id: str | None = None,
        dest_conn_id: str | None = None,
        options: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = locals()
        keys = {key: arguments[key] for key in JOB_KEYS}
        defaults = kwargs.get("default_args", {})
        mapped = _find_mapped_task(kwargs)
        super().__init__(**kwargs)
        # A mapped task is built as it runs, too late for Airflow to register its assets.
        if mapped is None:
            is_dry_run = isinstance(options, Mapping) and options.get("dry_run")
            fields = {"inlets"} if is_dry_run else {"inlets", "outlets"}
            self._derived_asset_fields = frozenset(fields - kwargs.keys() - defaults.keys())
        if mapped is not None and isinstance(mapped.expand_input.value, XComArg):
            self._upstream_values = [
                value
                for key, value in {**keys, "options": options}.items()
                if isinstance(value, list | dict)
                and key not in mapped.partial_kwargs
                and value is not defaults.get(key)
            ]
        for key, value in keys.items():
            setattr(self, key, value)
        self.options = options
        self._has_input_prefix = (
            isinstance(input_paths, str) and "://" in input_paths and not _is_bucket_root(input_paths)
        )
        self._validate_single_query()
        inlets = [dataset.to_asset() for dataset in lineage.find_input_datasets(keys)]
        self._declare_assets(inlets, self._find_outlets(keys))

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # Airflow stores a rendered value over the template, so only this set records that the field was assigned.
        if value is not None and name in self.template_fields:
            self.__dict__["_assigned_fields"] = self._assigned_fields | {name}
        if name in ("sql", "latest_by", "filename") and templates.has_run_variable(value):
            self.__dict__["_dated_fields"] = self._dated_fields | {name}

    def render_template(self, content: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        # After expand_kwargs(upstream.output), Airflow would render the lists and dicts in that XCom. They hold file
        # names, which are untrusted.
        if any(content is value for value in self._upstream_values):
            return content
        return super().render_template(content, templates.add_fallback_date(context), *args, **kwargs)

    def get_openlineage_facets_on_start(self) -> Any:
        return lineage.build_planned_lineage(self._collect_set_keys())

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        if self._result is None:
            return self.get_openlineage_facets_on_start()
        return lineage.build_result_lineage(self._result, self.dest)

    @property
    def _subcommand(self) -> str:
        return "load" if self.action is None else "action"

    def _build_job_keys(self, context: Any) -> dict[str, Any]:
        """The rendered job, with the text of `sql_file` as its `sql`, and the text of a `contract` file."""
        self._validate_single_query()
        self._validate_rendered_values()
        if isinstance(self.input_paths, str) and LIST_REPR_PATTERN.fullmatch(self.input_paths):
            raise TableFileValidationError(
                "input_paths rendered to a list written as text; pass the list itself, as input_paths=upstream.output"
            )
        keys = self._collect_set_keys()
        options = {} if self.options is None else self.options
        if not isinstance(options, Mapping):
            raise TableFileValidationError(f"options must be a mapping of keys, not {type(options).__name__}")
        if argument_keys := [key for key in options if key in keys or (key in JOB_KEYS and key not in OPTION_KEYS)]:
            raise TableFileValidationError(f"{argument_keys[0]} is an argument of the operator; move it out of options")
        if "sql_file" in keys:
            keys["sql"] = self._render_sql_file(
                keys.pop("sql_file"), templates.build_template_context(context, options)
            )
        if isinstance(keys.get("contract"), str | os.PathLike):
            # The binary tells a contract's text from a path by its line break.
            keys["contract"] = self._find_file("contract", keys["contract"])[0] + "\n"
        template_keys = templates.build_job_file_keys(context, options) if "config" in keys else {}
        keys = {**keys, **options, **template_keys}
        # Without render_template_as_native_obj, a template renders a boolean as text.
        if keys.get("reload") in ("True", "False"):
            keys["reload"] = keys["reload"] == "True"
        # The binary gets rendered values, and cannot see the run's date in them.
        if "state" in keys or "config" in keys:
            if self._dated_fields - {"filename"}:
                keys["sql_uses_run_date"] = True
            if "filename" in self._dated_fields:
                keys.setdefault("allow_duplicate_files", True)
        return keys

    def _declare_assets(self, inlets: Iterable[Any], outlets: Iterable[Any]) -> None:
        """Sets the inlets and the outlets that the DAG has not set itself."""
        if "inlets" in self._derived_asset_fields:
            self.inlets = list(inlets)
        if "outlets" in self._derived_asset_fields:
            self.outlets = list(outlets)

    def _find_outlets(self, keys: Mapping[str, Any]) -> list[Any]:
        return [dataset.to_asset() for dataset in assets.find_outlets(keys)]

    def _prepare_asset_events(self, context: Any, result: Mapping[str, Any]) -> None:
        """Airflow sends an event for each outlet that a task has when it ends."""
        outlets = []
        for outlet in self.outlets:
            target = self._target_by_outlet_uri.get(getattr(outlet, "uri", ""))
            target_result = result.get("targets", {}).get(target, result)
            if "outlets" not in self._derived_asset_fields or any(assets.describe_changes(target_result).values()):
                assets.set_event_extras(context, [outlet], target_result)
                outlets.append(outlet)
        self.outlets = outlets

    def _record_result(self, context: Any, result: Mapping[str, Any] | None) -> Any:
        self._result = result
        if result is not None and self._subcommand == "load":
            self._prepare_asset_events(context, result)
        # A job file allows a source with no files, which a mistyped path must not turn into a successful task.
        if result is not None and result.get("skipped"):
            for warning in result.get("warnings", []):
                if warning["code"] == "source_has_no_files":
                    raise AirflowSkipException(warning["message"])
        return result

    def _collect_set_keys(self) -> dict[str, Any]:
        return {key: value for key in JOB_KEYS if (value := getattr(self, key)) is not None}

    def _validate_single_query(self) -> None:
        if self.sql is not None and self.sql_file is not None:
            raise TableFileValidationError("sql and sql_file cannot both be set")

    def _validate_rendered_values(self) -> None:
        """Rejects a template that renders to nothing, which would silently replace a setting with its default."""
        # Without a job file, source is only a label.
        optional_keys = {"source"} if self.config is None else set()
        for key in (*TEMPLATED_KEYS, "options"):
            if key in self._assigned_fields - optional_keys and getattr(self, key) is None:
                raise TableFileValidationError(
                    f"{key} was set, but rendered to None; give its template a default, or omit {key}"
                )
        if self._has_input_prefix and _is_bucket_root(self.input_paths):
            raise TableFileValidationError(
                f"input_paths names a prefix, but rendered to the whole bucket {self.input_paths!r}; check its template"
            )

    def _render_sql_file(self, path: object, context: Any) -> str:
        text, _ = self._find_file("sql_file", path)
        path = str(path)
        if templates.has_run_variable(text):
            self._dated_fields |= {"sql"}
        try:
            sql = self.render_template(text.removeprefix("\ufeff"), context, self.get_template_env())
        except jinja2.TemplateError as error:
            raise TableFileValidationError(f"sql_file {path!r} cannot be rendered: {error}") from error
        if not isinstance(sql, str):
            raise TableFileValidationError(f"sql_file {path!r} rendered to a {type(sql).__name__}, not to SQL text")
        if not sql.strip():
            raise TableFileValidationError(f"sql_file {path!r} rendered to a blank query")
        # The text is not logged: a template may have put a secret in it.
        self.log.info("the query is in %r", path)
        return sql

    def _find_file(self, key: str, path: object) -> tuple[str, str]:
        """The text and the full path of a file: an absolute one, or one beside the DAG or on its search path."""
        if isinstance(path, os.PathLike):
            path = os.fspath(path)
        if not isinstance(path, str):
            raise TableFileValidationError(f"{key} must be text, not {type(path).__name__}")
        if not path.strip():
            raise TableFileValidationError(f"{key} is blank")
        if os.path.isabs(path) and os.path.isfile(path):
            try:
                return Path(path).read_text(encoding="utf-8"), path
            except (OSError, ValueError) as error:
                raise TableFileValidationError(f"{key} {path!r} cannot be read: {error}") from None
        environment = self.get_template_env()
        if environment.loader is None:
            raise TableFileValidationError(f"{key} {path!r} cannot be found, because the task is in no DAG")
        try:
            text, full_path, _ = environment.loader.get_source(environment, path)
        except (OSError, LookupError, ValueError) as error:
            reason = f"cannot be read from the DAG's directory or template_searchpath: {type(error).__name__}"
            raise TableFileValidationError(
                f"{key} {path!r} {'is not a file' if os.path.isabs(path) else reason}"
            ) from None
        return text, os.path.abspath(full_path)


def _find_mapped_task(kwargs: Mapping[str, Any]) -> Any:
    """The DAG's mapped task, if these arguments are for one of its instances."""
    task = getattr(kwargs.get("dag"), "task_dict", {}).get(kwargs.get("task_id"))
    return task if hasattr(task, "partial_kwargs") else None


def _is_bucket_root(paths: object) -> bool:
    return isinstance(paths, str) and BUCKET_ROOT_PATTERN.fullmatch(paths) is not None
